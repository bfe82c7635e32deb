package postgres

import (
	"context"
	"errors"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/xpg-project/provider-postgresql/internal/fault"
)

// News is a change in whether the admin can log in to a server.
type News struct {
	What              Happening
	Address, Username string
	// Err is nil for a recovery.
	Err error
}

// A Happening is a sentence for the log.
type Happening string

// The happenings.
const (
	Outage        Happening = "The server cannot be reached"
	Recovery      Happening = "The server can be reached again"
	LoginRefused  Happening = "The server refuses the login"
	LoginAccepted Happening = "The server accepts the login again"
)

// A herald tells of each outage, refusal and recovery once, however many logins meet it.
type herald struct {
	mu sync.Mutex
	// down has the logins that could not reach an address, and refused those that a user name was refused with.
	down, refused map[string]map[digest]bool
	worked        *lru.Cache[digest, bool]
}

func newHerald() *herald {
	return &herald{down: map[string]map[digest]bool{}, refused: map[string]map[digest]bool{}, worked: newMemory[bool]()}
}

// hear takes the result of a login. One that works for the first time may be a mended
// config, and so ends the trouble of others. One that has worked all along does not.
func (h *herald) hear(s Settings, err error) (news []News) {
	h.mu.Lock()
	defer h.mu.Unlock()
	address, user, login := s.Destination(), s.Destination()+"/"+s.Username, digestOf(s)
	tell := func(what Happening, err error) {
		news = append(news, News{What: what, Address: address, Username: s.Username, Err: err})
	}
	first := false
	if err != nil {
		err = loginError(s, err)
	} else {
		known, _ := h.worked.ContainsOrAdd(login, true)
		first = !known
	}
	reason := fault.ReasonOf(err)
	if (err == nil || reason == fault.AuthenticationFailed) && h.down[address] != nil && (h.down[address][login] || first) {
		delete(h.down, address)
		tell(Recovery, nil)
	}
	switch {
	case err == nil && h.refused[user] != nil && (h.refused[user][login] || first):
		delete(h.refused, user)
		tell(LoginAccepted, nil)
	case reason == fault.AuthenticationFailed && enter(h.refused, user, login):
		tell(LoginRefused, err)
	case reason == fault.ServerUnreachable && enter(h.down, address, login):
		tell(Outage, err)
	}
	return news
}

// enter reports whether the login is the first under its key.
func enter(all map[string]map[digest]bool, key string, login digest) (first bool) {
	if first = all[key] == nil; first {
		all[key] = map[digest]bool{}
	}
	all[key][login] = true
	return first
}

// announce passes on what a login to the settings' own database says about its server.
func (s *server) announce(ctx context.Context, err error) {
	if s.Tell == nil || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	login := s.settings
	login.MaxConnections, login.Attempt = 0, ""
	for _, n := range s.herald.hear(login, err) {
		s.Tell(n)
	}
}
