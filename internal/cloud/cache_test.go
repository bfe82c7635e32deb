package cloud

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/fault"
)

// These tests run on synctest's clock, so their hours take no time.

var errDown = errors.New("down")

// A slowCloud takes a second to give a token, whose text is its expiry.
type slowCloud struct {
	life  time.Duration
	down  atomic.Bool
	mints atomic.Int32
}

func (s *slowCloud) mint(context.Context) (token, error) {
	s.mints.Add(1)
	time.Sleep(time.Second)
	if s.down.Load() {
		return token{}, errDown
	}
	expires := time.Now().Add(s.life)
	return token{text: expires.Format(time.RFC3339Nano), expires: expires}, nil
}

func mustToken(t *testing.T, tokens *cache) string {
	t.Helper()
	text, err := tokens.Token(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestUnderLoadEachTokenIsMintedOnceAndNobodyWaitsForARenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := &slowCloud{life: 15 * time.Minute}
		c := &cache{mint: cloud.mint}
		var users sync.WaitGroup
		for range 20 {
			users.Go(func() {
				for i := range 55 * 12 {
					asked := time.Now()
					text, err := c.Token(t.Context())
					expires, _ := time.Parse(time.RFC3339Nano, text)
					if err != nil || time.Until(expires) < 4*time.Minute || i > 0 && time.Since(asked) > 0 {
						t.Errorf("after %s: a token with %s left, and %v", time.Since(asked), time.Until(expires), err)
						return
					}
					time.Sleep(5 * time.Second)
				}
			})
		}
		users.Wait()
		if got := cloud.mints.Load(); got != 6 {
			t.Errorf("%d mints in 55 minutes, want one every 10", got)
		}
	})
}

func TestAnOutageIsHiddenWhileTheTokenLastsAndTheCloudIsSpared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := &slowCloud{life: 15 * time.Minute}
		c := &cache{mint: cloud.mint}
		first, start := mustToken(t, c), time.Now()
		cloud.down.Store(true)
		for ; time.Since(start) < 20*time.Minute; time.Sleep(100 * time.Millisecond) {
			usable := time.Since(start) < cloud.life-loginMargin
			if text, err := c.Token(t.Context()); usable && text != first || !usable && !errors.Is(err, errDown) {
				t.Fatalf("after %s: %q, %v", time.Since(start), text, err)
			}
		}
		if got := cloud.mints.Load(); got < 15 || got > 30 {
			t.Errorf("%d mints in 10 minutes of failure, want about two a minute", got)
		}
		cloud.down.Store(false)
		time.Sleep(longestPause)
		if mustToken(t, c) == first {
			t.Error("the expired token came back")
		}
	})
}

func TestATokenThatExpiredUnusedIsNotHandedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := &slowCloud{life: time.Hour}
		c := &cache{mint: cloud.mint}
		first := mustToken(t, c)
		time.Sleep(3 * time.Hour)
		if mustToken(t, c) == first || cloud.mints.Load() != 2 {
			t.Errorf("%d mints, want a second one only when it is needed", cloud.mints.Load())
		}
	})
}

func TestOnlyTheRefusedTokenIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cache{mint: (&slowCloud{life: time.Hour}).mint}
		first := mustToken(t, c)
		c.Forget(first)
		second := mustToken(t, c)
		c.Forget(first) // A slower login was refused too.
		if third := mustToken(t, c); second == first || third != second {
			t.Errorf("got %q, %q and %q; want one change", first, second, third)
		}
	})
}

func TestAServerThatRefusesEveryTokenCostsOneMintASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mints := 0
		c := &cache{mint: func(context.Context) (token, error) {
			mints++
			return token{text: strconv.Itoa(mints), expires: time.Now().Add(time.Hour)}, nil
		}}
		start := time.Now()
		for range 11 {
			c.Forget(mustToken(t, c))
		}
		if got := time.Since(start); got != 10*time.Second {
			t.Errorf("11 mints took %s", got)
		}
	})
}

func TestACallerThatGivesUpDoesNotEndTheMint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cache{mint: func(ctx context.Context) (token, error) {
			time.Sleep(time.Second)
			return token{text: "late", expires: time.Now().Add(time.Hour)}, ctx.Err()
		}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := c.Token(ctx); fault.ReasonOf(err) != fault.ServerUnreachable || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the impatient caller got %v", err)
		}
		if got := mustToken(t, c); got != "late" {
			t.Errorf("the next caller got %q", got)
		}
	})
}
