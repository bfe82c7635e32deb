-- Supabase, before July 2026. Inferred: the attributes of the reserved roles, the
-- admin's ADMIN OPTIONs, and that it owns the database postgres and its public.
CREATE ROLE anon NOINHERIT;
CREATE ROLE authenticated NOINHERIT;
CREATE ROLE service_role NOINHERIT BYPASSRLS;
CREATE ROLE authenticator NOINHERIT LOGIN IN ROLE anon, authenticated, service_role;
CREATE ROLE supabase_auth_admin NOINHERIT CREATEROLE LOGIN;
CREATE ROLE supabase_storage_admin NOINHERIT CREATEROLE LOGIN;
CREATE ROLE supabase_replication_admin REPLICATION LOGIN;
CREATE ROLE dashboard_user CREATEDB CREATEROLE REPLICATION;
CREATE ROLE pgbouncer LOGIN;

ALTER ROLE :"admin" REPLICATION BYPASSRLS;
GRANT pg_monitor, pg_read_all_data, pg_signal_backend, anon, authenticated, service_role TO :"admin" WITH ADMIN OPTION;

ALTER DATABASE postgres OWNER TO :"admin";
SELECT :SERVER_VERSION_NUM < 150000 AS owns_public \gset
\if :owns_public
	ALTER SCHEMA public OWNER TO :"admin";
\endif
