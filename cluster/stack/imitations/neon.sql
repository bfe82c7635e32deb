-- Neon. Inferred: the attributes of neon_superuser itself, its ADMIN OPTIONs, and
-- that cloud_admin keeps postgres, and on 14 each public but that of neondb.
CREATE ROLE neon_superuser CREATEDB CREATEROLE REPLICATION BYPASSRLS;
SELECT format('GRANT %I TO neon_superuser WITH ADMIN OPTION', rolname) FROM pg_roles
WHERE rolname IN ('pg_read_all_data', 'pg_write_all_data', 'pg_monitor', 'pg_signal_backend', 'pg_create_subscription') \gexec

ALTER ROLE :"admin" REPLICATION BYPASSRLS;
GRANT neon_superuser TO :"admin";

CREATE DATABASE neondb OWNER :"admin";
SELECT :SERVER_VERSION_NUM < 150000 AS owns_public \gset
\if :owns_public
	\connect neondb
	ALTER SCHEMA public OWNER TO :"admin";
\endif
