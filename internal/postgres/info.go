package postgres

import (
	"context"
	"fmt"
	"time"
)

// Info describes a server and the admin who is logged in to it.
type Info struct {
	Admin     string
	Superuser bool
	// Bootstrap is the role that the server was initialised with.
	Bootstrap string
	// Version is like "18.6", and Major like 18.
	Version string
	Major   int
	// SystemID is shared by a server's standbys and clones. It is empty where
	// the admin may not read it.
	SystemID string
	// IAM is set if the server has IAMRole.
	IAM bool
	// Started tells a server from its clones.
	Started time.Time
	// Standby is set for a server that only replays another's changes.
	Standby bool
	// Connections is the most that we may have to the server.
	Connections int32
}

// Instance is equal for two sessions exactly when they reach the same running server.
func (i Info) Instance() string { return fmt.Sprint(i.Started.UnixMicro()) }

func (s *Servers) info(ctx context.Context, srv *server, q Querier) (Info, error) {
	// A server may fall silent on a connection that is already open.
	ctx, cancel := context.WithTimeout(ctx, 2*ConnectTimeout)
	defer cancel()
	info, err := srv.info(ctx, q)
	if err == nil && srv.settings.MaxConnections == 0 {
		err = s.shares.measure(ctx, srv.settings.Address(), q)
	}
	info.Connections = s.size(srv.settings)
	return info, err
}

func (s *server) info(ctx context.Context, q Querier) (Info, error) {
	var i Info
	var mayReadID bool
	err := q.QueryRow(ctx, `
		SELECT rolname, rolsuper, pg_get_userbyid(10), split_part(current_setting('server_version'), ' ', 1),
		       current_setting('server_version_num')::int / 10000, pg_postmaster_start_time(), pg_is_in_recovery(),
		       has_function_privilege('pg_control_system()', 'EXECUTE'), to_regrole('`+IAMRole+`') IS NOT NULL
		FROM pg_roles WHERE rolname = current_user`,
	).Scan(&i.Admin, &i.Superuser, &i.Bootstrap, &i.Version, &i.Major, &i.Started, &i.Standby, &mayReadID, &i.IAM)
	if err != nil || !mayReadID {
		return i, err
	}
	if last := s.last.Load(); last != nil && last.Started.Equal(i.Started) {
		i.SystemID = last.SystemID
		return i, nil
	}
	if err := q.QueryRow(ctx, `SELECT system_identifier::text FROM pg_control_system()`).Scan(&i.SystemID); err != nil {
		return i, err
	}
	s.last.Store(&i)
	return i, nil
}
