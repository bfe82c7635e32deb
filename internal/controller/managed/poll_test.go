package managed

import (
	"strings"
	"testing"
	"time"

	"github.com/xpg-project/provider-postgresql/config"
)

func TestOnlyKindsWithoutAScanArePolledOften(t *testing.T) {
	for _, k := range config.Kinds {
		often := strings.HasSuffix(k.Name, "Slot") || k.Name == "Subscription"
		for drift, want := range map[time.Duration]time.Duration{0: time.Hour, time.Second: statusPoll, time.Minute: time.Minute, 2 * time.Hour: time.Hour} {
			if !often {
				want = time.Hour
			}
			if got := pollOf(k, time.Hour, drift); got != want {
				t.Errorf("with scans each %s, %s is polled each %s, want %s", drift, k.Name, got, want)
			}
		}
	}
}

func TestPollsFallTogetherOnlyWithoutScans(t *testing.T) {
	noon, spread := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC), map[time.Duration]bool{}
	for minutes := range time.Duration(10) {
		now := noon.Add(minutes * time.Minute)
		if next := now.Add(PollAfter(now, 10*time.Minute, 0)); !next.Equal(noon.Add(10 * time.Minute)) {
			t.Errorf("a pass at %s is followed by a poll at %s", now, next)
		}
		after := PollAfter(now, 10*time.Minute, time.Second)
		if spread[after] = true; after < 9*time.Minute || after > 11*time.Minute {
			t.Errorf("a poll of 10 minutes waits %s", after)
		}
	}
	if len(spread) == 1 {
		t.Error("the polls are not spread out")
	}
}

func TestADeadlineShortensTheWait(t *testing.T) {
	began := time.Now()
	now := began.Add(time.Second)
	for name, c := range map[string]struct {
		after, want time.Duration
		due         time.Time
		done        bool
	}{
		"None":                 {after: time.Hour, want: time.Hour, done: true},
		"BeforeThePoll":        {after: time.Hour, due: now.Add(time.Minute), want: time.Minute},
		"AfterThePoll":         {after: time.Minute, due: now.Add(time.Hour), want: time.Minute},
		"WithoutARetry":        {due: now.Add(time.Minute), want: time.Minute},
		"DuringThePass":        {after: time.Hour, due: now.Add(-time.Millisecond), want: time.Millisecond},
		"LeftByAnOlderWrite":   {after: time.Hour, due: began.Add(-time.Second), done: true, want: time.Second},
		"AFailureKeepsItsPace": {after: time.Minute, due: began.Add(-time.Second), want: time.Minute},
	} {
		if got := untilDue(c.after, c.due, began, now, c.done); got != c.want {
			t.Errorf("%s: waits %s, want %s", name, got, c.want)
		}
	}
}
