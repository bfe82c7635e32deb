package stack

// A Service is a managed PostgreSQL service that a server can imitate. The
// imitations follow public documents and reports, and no real service was reached.
type Service string

// The services. Each value also names a script in imitations/, and picks the behaviour of testdata/imitate.c.
const (
	RDS      Service = "rds"
	CloudSQL Service = "cloudsql"
	Azure    Service = "azure"
	Neon     Service = "neon"
	Supabase Service = "supabase"
)

// Services lists them all.
var Services = []Service{RDS, CloudSQL, Azure, Neon, Supabase}

// A Login is a role's name and password.
type Login struct{ Username, Password string }

type imitation struct {
	superuser string
	// admin has LOGIN, CREATEROLE and CREATEDB before the script runs.
	admin Login
	// admins is the role whose members the service gives more than PostgreSQL would.
	admins string
	// reserved are the roles that only a superuser may change.
	reserved []string
	// hba goes ahead of the other lines of pg_hba.conf.
	hba string
}

var imitations = map[Service]imitation{
	RDS: {
		superuser: "rdsadmin", admin: Login{"master", "amazon-4Jq8-zR2v-Lm7x"}, admins: "rds_superuser",
		reserved: []string{"rds_superuser", "rds_password", "rds_replication", "rds_iam", "rds_ad", "rds_extension", "rds_reserved", "rdsrepladmin", "rdstopmgr"},
		hba:      "host all +rds_iam,+rds_ad all reject\n",
	},
	CloudSQL: {
		superuser: "cloudsqladmin", admin: Login{"postgres", "google-9Tc3-wK6d-Hs1n"}, admins: "cloudsqlsuperuser",
		reserved: []string{"cloudsqlsuperuser", "cloudsqlagent", "cloudsqlimportexport", "cloudsqlreplica", "cloudsqllogical", "cloudsqliamuser", "cloudsqliamserviceaccount"},
		hba:      "host all +cloudsqliamuser,+cloudsqliamserviceaccount all reject\n",
	},
	Azure: {
		superuser: "azuresu", admin: Login{"flexadmin", "microsoft-5Bp2-yN8g-Qe4u"}, admins: "azure_pg_admin",
		reserved: []string{"azure_pg_admin", "replication"},
	},
	Neon: {
		superuser: "cloud_admin", admin: Login{"neondb_owner", "console-7Vf1-aX5k-Dw3r"}, admins: "neon_superuser",
		reserved: []string{"neon_superuser"},
	},
	Supabase: {
		superuser: "supabase_admin", admin: Login{"postgres", "project-2Gh6-mC9s-Zt8b"},
		reserved: []string{
			"supabase_auth_admin", "supabase_storage_admin", "supabase_replication_admin", "dashboard_user",
			"pgbouncer", "authenticator", "anon", "authenticated", "service_role",
		},
	},
}
