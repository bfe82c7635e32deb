-- Azure Flexible Server. Inferred: the service's two databases, who owns postgres, the
-- built-in roles of azure_pg_admin, that it may give REPLICATION, and the grantor azuresu.
CREATE ROLE azure_pg_admin;
GRANT pg_monitor, pg_signal_backend TO azure_pg_admin WITH ADMIN OPTION;
GRANT azure_pg_admin TO :"admin" WITH ADMIN OPTION;
CREATE ROLE replication REPLICATION LOGIN;

ALTER DATABASE postgres OWNER TO azure_pg_admin;
ALTER SCHEMA public OWNER TO azure_pg_admin;

ALTER DATABASE template0 ALLOW_CONNECTIONS true;
\connect template0
ALTER SCHEMA public OWNER TO azure_pg_admin;
\connect template1
ALTER SCHEMA public OWNER TO azure_pg_admin;
ALTER DATABASE template0 ALLOW_CONNECTIONS false;

CREATE DATABASE azure_sys;
CREATE DATABASE azure_maintenance;
REVOKE CONNECT, TEMPORARY ON DATABASE azure_maintenance FROM PUBLIC;
