-- Google Cloud SQL. Inferred: the closed database, that cloudsqladmin keeps public
-- in template0 on 14, and that from 16 the admin has ADMIN OPTION only on what it creates.
CREATE ROLE cloudsqlsuperuser CREATEDB CREATEROLE LOGIN;
CREATE ROLE cloudsqlagent CREATEDB CREATEROLE LOGIN;
CREATE ROLE cloudsqlimportexport CREATEDB CREATEROLE LOGIN;
CREATE ROLE cloudsqlreplica REPLICATION LOGIN;
CREATE ROLE cloudsqllogical REPLICATION;
GRANT pg_monitor TO cloudsqlsuperuser, cloudsqlreplica;
GRANT pg_signal_backend TO cloudsqlsuperuser;
GRANT cloudsqlsuperuser TO :"admin", cloudsqlagent, cloudsqlimportexport, cloudsqllogical;

CREATE ROLE "app@project.iam" LOGIN;
CREATE ROLE cloudsqliamserviceaccount ROLE "app@project.iam";
CREATE ROLE cloudsqliamuser;

CREATE DATABASE cloudsqladmin;
REVOKE CONNECT, TEMPORARY ON DATABASE cloudsqladmin FROM PUBLIC;
ALTER DATABASE template1 OWNER TO cloudsqlsuperuser;
ALTER DATABASE postgres OWNER TO cloudsqlsuperuser;

SELECT :SERVER_VERSION_NUM < 150000 AS owns_public \gset
\if :owns_public
	ALTER SCHEMA public OWNER TO cloudsqlsuperuser;
	\connect template1
	ALTER SCHEMA public OWNER TO cloudsqlsuperuser;
\else
	GRANT pg_checkpoint TO cloudsqlsuperuser WITH ADMIN OPTION;
	GRANT USAGE, CREATE ON SCHEMA public TO cloudsqlsuperuser;
	\connect template1
	GRANT USAGE, CREATE ON SCHEMA public TO cloudsqlsuperuser;
\endif
