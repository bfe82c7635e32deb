package managed

import (
	"slices"
	"testing"
	"time"

	"github.com/xpg-project/provider-postgresql/config"
)

func TestOnlySlotsAndSubscriptionsArePolledOften(t *testing.T) {
	var often []string
	for _, k := range config.Kinds {
		if pollOf(k, time.Hour) < time.Hour {
			often = append(often, k.Name)
		}
	}
	if slices.Sort(often); !slices.Equal(often, []string{"PhysicalReplicationSlot", "ReplicationSlot", "Subscription"}) {
		t.Errorf("these are polled often: %v", often)
	}
}
