package postgres

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestRefusedLoginsAreFarApart(t *testing.T) {
	for name, tc := range map[string]struct {
		all  *strikes
		want []time.Duration
	}{
		"Usual":                        {nil, []time.Duration{0, 15, 75, 195, 435, 915, 1815, 2715}},
		"Bans":                         {&strikes{}, []time.Duration{0, 15, 915, 1815, 2715}},
		"BansAfterAnotherRolesRefusal": {&strikes{count: 1}, []time.Duration{0, 900, 1800, 2700}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, start, refused := newGate(), time.Now(), &pgconn.PgError{Code: codeInvalidPassword}
				var tried []time.Duration
				if tc.all != nil {
					tc.all.last = start
				}
				for second := range 3600 {
					err := g.pass(fmt.Sprint("database", second), tc.all, func() error {
						tried = append(tried, time.Since(start)/time.Second)
						return refused
					})
					if !errors.Is(err, refused) {
						t.Fatalf("the gate gave %v", err)
					}
					time.Sleep(time.Second)
				}
				if !slices.Equal(tried, tc.want) {
					t.Errorf("the login was tried at seconds %d, want %d", tried, tc.want)
				}
			})
		})
	}
}

func TestABurstOfWrongLoginsFailsOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		all *strikes
		// pause follows the last login that worked, and takes is the time to each refusal.
		pause, takes time.Duration
	}{
		"Usual":              {nil, time.Minute, 100 * time.Millisecond},
		"BansAndJustWorked":  {&strikes{}, 0, 100 * time.Millisecond},
		"BansAndAnswersLate": {&strikes{}, time.Minute, 3 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			var tries atomic.Int32
			var logins sync.WaitGroup
			g := newGate()
			_ = g.pass("db", tc.all, func() error { return nil })
			time.Sleep(tc.pause)
			for range 20 {
				logins.Go(func() {
					_ = g.pass("db", tc.all, func() error {
						tries.Add(1)
						time.Sleep(tc.takes)
						return &pgconn.PgError{Code: "08P01", Message: "SASL authentication failed"}
					})
				})
			}
			if logins.Wait(); tries.Load() != 1 {
				t.Errorf("%s: the login was tried %d times", name, tries.Load())
			}
		})
	}
}

func TestOnlyRefusalsCloseTheGate(t *testing.T) {
	for name, tc := range map[string]struct {
		err          error
		same, others bool
	}{
		"NoAnswer":      {io.ErrUnexpectedEOF, true, true},
		"Full":          {&pgconn.PgError{Code: "53300"}, true, true},
		"NoHBAEntry":    {&pgconn.PgError{Code: codeInvalidAuthorization}, false, true},
		"WrongPassword": {&pgconn.PgError{Code: codeInvalidPassword}, false, false},
		"FullOverTLS":   {errors.Join(&pgconn.PgError{Code: codeInvalidAuthorization}, &pgconn.PgError{Code: "53300"}), true, true},
	} {
		g, works := newGate(), func() error { return nil }
		_ = g.pass("db", nil, func() error { return tc.err })
		if same, others := g.pass("db", nil, works) == nil, g.pass("other", nil, works) == nil; same != tc.same || others != tc.others {
			t.Errorf("%s: the same database is open: %t; others are: %t", name, same, others)
		}
	}
}
