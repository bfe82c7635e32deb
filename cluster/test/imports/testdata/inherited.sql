-- A clinic's server, grown by hand over years. It is for psql. After the first few lines, all is done by an admin who is no superuser.
CREATE ROLE dba LOGIN CREATEROLE CREATEDB PASSWORD 'dba-pw';
GRANT pg_monitor TO dba WITH ADMIN OPTION;
CREATE ROLE fax_gateway LOGIN REPLICATION PASSWORD 'fax-pw'; -- The admin has no say over this one.
GRANT SET ON PARAMETER log_min_duration_statement TO fax_gateway;
SELECT FROM pg_create_physical_replication_slot('standby_1');
CREATE DATABASE vault;
REVOKE CONNECT ON DATABASE vault FROM PUBLIC;

\setenv PGPASSWORD dba-pw
\connect postgres dba
SET createrole_self_grant = 'inherit, set';
CREATE ROLE keeper;
CREATE ROLE staff;
CREATE ROLE "Night Shift" NOINHERIT IN ROLE staff;
CREATE ROLE portal LOGIN PASSWORD 'portal-pw' CONNECTION LIMIT 25 IN ROLE staff;
CREATE ROLE deployer LOGIN PASSWORD 'deployer-pw' IN ROLE keeper;
CREATE ROLE "dr.o'hara@clinic" LOGIN CREATEDB PASSWORD 'hara-pw' IN ROLE pg_monitor;
CREATE ROLE "zoë" LOGIN PASSWORD 'zoe-pw' VALID UNTIL '2021-03-01';
SET password_encryption = md5;
CREATE ROLE scanner LOGIN PASSWORD 'scanner-pw';
GRANT staff TO "dr.o'hara@clinic" WITH ADMIN OPTION, SET FALSE;
GRANT keeper TO scanner WITH INHERIT FALSE;
COMMENT ON ROLE scanner IS 'Ask the front desk';
ALTER ROLE deployer SET role = keeper;
ALTER ROLE portal SET statement_timeout = '2min';
ALTER ROLE portal SET search_path = "$user", care;
ALTER ROLE portal SET idle_in_transaction_session_timeout = 0;

CREATE DATABASE clinic OWNER keeper;
CREATE DATABASE "Lab-2" OWNER keeper CONNECTION LIMIT 50 TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'de-DE';
ALTER DATABASE clinic SET "TimeZone" = 'Europe/Berlin';
ALTER ROLE portal IN DATABASE clinic SET work_mem = '16MB';
ALTER ROLE portal IN DATABASE "Lab-2" SET search_path = results, "Old Stuff";
REVOKE ALL ON DATABASE "Lab-2" FROM PUBLIC;
GRANT CONNECT ON DATABASE "Lab-2" TO scanner;

\connect clinic dba
CREATE EXTENSION citext;
GRANT CREATE ON SCHEMA public TO PUBLIC;
SET ROLE keeper;
CREATE SCHEMA care;
CREATE SCHEMA "Old Stuff";
CREATE TYPE care.urgency AS ENUM ('low', 'high');
CREATE TABLE care.patients (id serial PRIMARY KEY, ward int NOT NULL, name text, mail citext);
CREATE TABLE care.diagnoses (id serial PRIMARY KEY, ward int NOT NULL, urgency care.urgency);
CREATE TABLE care.salaries (amount numeric);
CREATE TABLE care.visits (day date NOT NULL) PARTITION BY RANGE (day);
CREATE TABLE care.visits_old PARTITION OF care.visits DEFAULT;
CREATE VIEW care.directory AS SELECT name FROM care.patients;
CREATE TABLE "Old Stuff"."Cards.1999" (id int);
CREATE FUNCTION care.discharge(patient int) RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = care AS 'DELETE FROM patients WHERE id = patient';
CREATE FUNCTION care.discharge(patient int, why care.urgency DEFAULT 'low', OUT done boolean) LANGUAGE sql AS 'SELECT true';
CREATE PROCEDURE care.archive() LANGUAGE sql AS 'SELECT 1';
GRANT USAGE ON SCHEMA care TO staff, fax_gateway, "zoë";
GRANT SELECT ON ALL TABLES IN SCHEMA care, "Old Stuff" TO staff;
REVOKE ALL ON care.salaries FROM staff;
GRANT INSERT, UPDATE ON care.patients, care.diagnoses TO portal;
GRANT USAGE ON ALL SEQUENCES IN SCHEMA care TO portal;
GRANT SELECT (id, name), UPDATE (name) ON care.patients TO scanner;
GRANT SELECT ON care.patients TO "dr.o'hara@clinic" WITH GRANT OPTION;
GRANT ALL ON care.visits TO fax_gateway;
GRANT SELECT ON care.directory TO PUBLIC;
REVOKE ALL ON FUNCTION care.discharge(int) FROM PUBLIC;
GRANT EXECUTE ON ROUTINE care.discharge(int), care.archive() TO "Night Shift";
REVOKE ALL ON TYPE care.urgency FROM PUBLIC;
GRANT USAGE ON TYPE care.urgency TO staff;
ALTER DEFAULT PRIVILEGES IN SCHEMA care GRANT SELECT ON TABLES TO staff;
ALTER DEFAULT PRIVILEGES GRANT USAGE ON SEQUENCES TO portal;
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
ALTER TABLE care.diagnoses ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_ward ON care.diagnoses TO portal USING (ward = current_setting('clinic.ward', true)::int) WITH CHECK (ward > 0);
CREATE POLICY "not urgent" ON care.diagnoses AS RESTRICTIVE FOR SELECT TO staff, scanner USING (urgency <> 'high');
CREATE PUBLICATION ward_7 FOR TABLE care.patients (id, ward) WHERE (ward = 7) WITH (publish = 'insert');
CREATE PUBLICATION billing FOR TABLE care.diagnoses, care.visits WITH (publish_via_partition_root);
SET ROLE "dr.o'hara@clinic";
GRANT SELECT ON care.patients TO "zoë";
CREATE TABLE public.notes (note text);
GRANT SELECT ON public.notes TO PUBLIC;

\connect Lab-2 dba
CREATE EXTENSION "uuid-ossp";
SET ROLE keeper;
CREATE SCHEMA results;
CREATE TABLE results."Samples" (id int);
GRANT USAGE, CREATE ON SCHEMA results TO scanner;
GRANT SELECT ON results."Samples" TO staff;
ALTER DEFAULT PRIVILEGES IN SCHEMA results GRANT SELECT ON TABLES TO staff;
