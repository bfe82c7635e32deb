package relay

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A Lender provides the session for one connection to a database.
type Lender func(ctx context.Context, database string) (*postgres.Lent, error)

// A Loan lets one call to the Terraform provider use the lender's sessions.
type Loan struct {
	// User tells this loan from the others that have the same password.
	User string

	relay   *Relay
	login   login
	lend    Lender
	ctx     context.Context //nolint:containedctx // It bounds connections that arrive after Open has returned.
	end     context.CancelFunc
	clients sync.WaitGroup

	connected     chan struct{}
	markConnected func()

	mu sync.Mutex
	// refusals are the errors that the server answered statements with.
	refusals []*pgconn.PgError
	// broken is why a session could not be had, or was lost.
	broken error
}

// Open starts a loan for the holder of a password. When ctx ends, the statements
// that are running are cancelled, and no more are passed on.
func (r *Relay) Open(ctx context.Context, password string, lend Lender) *Loan {
	l := &Loan{relay: r, lend: lend, connected: make(chan struct{})}
	l.ctx, l.end = context.WithCancel(ctx)
	l.markConnected = sync.OnceFunc(func() { close(l.connected) })

	r.mu.Lock()
	defer r.mu.Unlock()
	// Names are reused, as the Terraform provider keeps a pool for each one for ever.
	for n := 0; l.User == "" || r.loans[l.login] != nil; n++ {
		l.User = "loan" + strconv.Itoa(n)
		l.login = loginOf(l.User, password)
	}
	r.loans[l.login] = l
	return l
}

// Connected is closed once a client has logged in.
func (l *Loan) Connected() <-chan struct{} { return l.connected }

// Close ends the loan's connections, and returns once each session is back or
// closed. The borrower must have finished, as the next loan may get its User.
func (l *Loan) Close() {
	l.relay.mu.Lock()
	delete(l.relay.loans, l.login)
	l.relay.mu.Unlock()
	l.end()
	l.clients.Wait()
}

// Cause returns the real error behind the borrower's account of a failure: the
// server's error that it quotes, or else the loss of a session. It is nil if the
// failure is the borrower's own.
func (l *Loan) Cause(account string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, refusal := range slices.Backward(l.refusals) {
		if strings.Contains(account, refusal.Message) {
			return refusal
		}
	}
	return l.broken
}

func (l *Loan) noteRefusal(err *pgconn.PgError) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusals = append(l.refusals, err)
}

// breakOff ends the loan. Otherwise the borrower would reconnect and repeat a
// statement that may already have run.
func (l *Loan) breakOff(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken == nil {
		l.broken = err
	}
	l.end()
}
