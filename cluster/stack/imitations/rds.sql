-- Amazon RDS and Aurora. Inferred: that rdsadmin keeps public in template0 on 14,
-- and that pg_create_subscription and pg_use_reserved_connections come with 16.
SELECT format('CREATE ROLE %I', name)
FROM unnest('{rds_superuser, rds_password, rds_replication, rds_iam, rds_ad, rds_extension, rds_reserved}'::text[]) name \gexec
CREATE ROLE rdsrepladmin REPLICATION NOINHERIT;
CREATE ROLE rdstopmgr LOGIN;
GRANT pg_monitor TO rdstopmgr;

SELECT format('GRANT %I TO rds_superuser WITH ADMIN OPTION', unnest(roles))
FROM (VALUES
	(140000, '{rds_password, rds_replication, pg_monitor, pg_signal_backend}'::text[]),
	(150000, '{pg_read_all_data, pg_write_all_data, pg_checkpoint}'),
	(160000, '{pg_create_subscription, pg_use_reserved_connections}'),
	(170000, '{pg_maintain}')
) held (since, roles) WHERE since <= :SERVER_VERSION_NUM \gexec

ALTER ROLE :"admin" VALID UNTIL 'infinity';
GRANT rds_superuser TO :"admin";

CREATE DATABASE rdsadmin;
REVOKE CONNECT, TEMPORARY ON DATABASE rdsadmin FROM PUBLIC;
ALTER DATABASE template1 OWNER TO :"admin";
ALTER DATABASE postgres OWNER TO :"admin";

SELECT :SERVER_VERSION_NUM < 150000 AS owns_public \gset
\if :owns_public
	ALTER SCHEMA public OWNER TO :"admin";
	\connect template1
	ALTER SCHEMA public OWNER TO :"admin";
\endif
