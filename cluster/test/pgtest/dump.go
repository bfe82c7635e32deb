package pgtest

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

var dumpNoise = regexp.MustCompile(`^(\\(un)?restrict|--|$)`)

// dump is all that the server holds, as lines.
func (s *Server) dump(args ...string) []string {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), s.PG.Prefix.Bin("pg_dumpall"), append(args, "--dbname", s.PG.URL(stack.Superuser))...)
	var complaints strings.Builder
	cmd.Env, cmd.Stderr = []string{"PGPASSWORD=" + s.PG.Password}, &complaints
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("pg_dumpall: %v\n%s", err, &complaints)
	}
	return append(slices.DeleteFunc(strings.Split(string(out), "\n"), dumpNoise.MatchString),
		s.Query("postgres", "SELECT slot_name, database FROM pg_replication_slots ORDER BY 1"),
		s.Query("postgres", "SELECT datname FROM pg_database ORDER BY 1"))
}

// Unchanged checks that the server's dump is the same as now.
func (s *Server) Unchanged(args ...string) (check func()) {
	s.Helper()
	before := s.dump(args...)
	return func() {
		s.Helper()
		if diff := cmp.Diff(before, s.dump(args...)); diff != "" {
			s.Fatalf("the catalog has changed:\n%s", diff)
		}
	}
}
