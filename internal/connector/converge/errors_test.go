package converge

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/terraform/plugin"
)

func TestErrorsGetAReasonAndLoseTheirSecrets(t *testing.T) {
	said := func(text string) error { return &plugin.Error{Message: text} }
	address := func(port int) net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port} }
	cases := map[string]struct {
		err         error
		reason      fault.Reason
		has, hasNot string
	}{
		"SQLSTATEWinsOverWords": {err: &pgconn.PgError{Code: "40P01", Message: "permission denied"}, reason: fault.ServerBusy, has: "40P01"},
		"WordsCountForNothing":  {err: said("pq: permission denied"), reason: fault.Failed, has: "permission denied"},
		"AnotherObjectExists":   {err: &pgconn.PgError{Code: "42710"}, reason: fault.Failed},
		"ConcurrentUpdate":      {err: &pgconn.PgError{Code: "XX000", Routine: "simple_heap_update"}, reason: fault.ServerBusy},
		"Rejected":              {err: &plugin.Error{Message: "bad argument", Invalid: true}, reason: fault.InvalidInput},
		"Replacement":           {err: &plugin.ReplaceError{Attributes: []string{"server_name"}}, reason: fault.Immutable, has: "serverName"},
		"Crash":                 {err: fmt.Errorf("%w: EOF", plugin.ErrInterrupted), reason: fault.Interrupted},
		"LocalPortVaries": {
			err:    &net.OpError{Op: "read", Net: "tcp", Source: address(40001), Addr: address(5432), Err: errors.New("reset")},
			reason: fault.ServerUnreachable, hasNot: "40001",
		},
		"PasswordInURL":      {err: said(`parse "postgres://u:p%40ss@h/a": invalid URL escape`), reason: fault.Failed, hasNot: "p%40ss"},
		"ResourcesOwnSecret": {err: &pgconn.PgError{Code: "22023", Message: `invalid value "hunter2"`}, reason: fault.InvalidInput, hasNot: "hunter2"},
		"Verifier":           {err: said("near SCRAM-SHA-256$4096:c2FsdA==$a:b"), reason: fault.Failed, hasNot: "c2FsdA"},
	}
	task := Task{Kind: config.UserMapping, Secret: []byte("hunter2")}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			err := task.explain(tc.err)
			if fault.ReasonOf(err) != tc.reason || !strings.Contains(err.Error(), tc.has) || tc.hasNot != "" && strings.Contains(err.Error(), tc.hasNot) {
				t.Errorf("got %s: %v", fault.ReasonOf(err), err)
			}
		})
	}
}

func TestAPlainPasswordIsWithheldHoweverItIsQuoted(t *testing.T) {
	for _, password := range []string{"hunter2", `hunter'2`, `hunter\2`, `hunter'\2`} {
		task := Task{Kind: config.Role, Secret: []byte(password)}
		task.Server.Info.PlainPasswords = true
		for _, quoted := range []string{password, postgres.Literal(password)} {
			if err := task.explain(&pgconn.PgError{Code: "42601", Message: "in PASSWORD " + quoted}); strings.Contains(err.Error(), "hunter") {
				t.Errorf("%s shows in: %v", password, err)
			}
		}
	}
}

func TestWhichFailuresOfTerraformMayHaveWritten(t *testing.T) {
	some, refusal, own := kind.Values{}, &pgconn.PgError{Code: "42501"}, &plugin.Error{Message: "cannot parse"}
	for name, tc := range map[string]struct {
		call    object.Call
		state   kind.Values
		cause   error
		misread bool
	}{
		"RefusedCreate":       {call: object.Call{Config: some}, cause: refusal},
		"RefusedAfterCreate":  {call: object.Call{Config: some}, state: some, cause: refusal, misread: true},
		"OwnErrorInCreate":    {call: object.Call{Config: some}, misread: true},
		"RefusedUpdate":       {call: object.Call{Prior: some, Config: some}, state: some, cause: refusal},
		"OwnErrorInUpdate":    {call: object.Call{Prior: some, Config: some}, state: some, misread: true},
		"OwnErrorInADeletion": {call: object.Call{Prior: some}, state: some},
	} {
		err := judge(tc.call, tc.state, own, tc.cause)
		if errors.Is(err, object.ErrMisread) != tc.misread || postgres.Code(err) != postgres.Code(tc.cause) {
			t.Errorf("%s gave %#v", name, err)
		}
	}
}
