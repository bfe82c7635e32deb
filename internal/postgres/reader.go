package postgres

import (
	"cmp"
	"sync"
	"time"
)

// NewReader returns servers for a command that looks once, and changes nothing. Its
// transactions are read-only, it tests no login, and what it has read Once it does not read again.
func NewReader() *Servers {
	s := NewServers(Limits{Connections: pooledShare, Idle: time.Minute, LockWait: Patience})
	s.answers = &sync.Map{}
	return s
}

// Reader reports whether the session is one of NewReader's. It then pays to read in bulk, by Once.
func (s *Session) Reader() bool { return s.server.answers != nil }

// Once calls read. In a Reader's session it does so only once for each database
// and key, and all callers share the result, which they must not change.
func Once[T any](s *Session, key string, read func() (T, error)) (T, error) {
	return once(s.server, s.database, key, read)
}

func once[T any](s *server, database, key string, read func() (T, error)) (T, error) {
	if s.answers == nil {
		return read()
	}
	answer, _ := s.answers.LoadOrStore([4]string{s.settings.Destination(), s.settings.Username, cmp.Or(database, s.settings.Database), key}, sync.OnceValues(read))
	return answer.(func() (T, error))()
}
