// Package concurrency tests slow operations, locks, limits and many resources at once.
package concurrency

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, harness.WaitingForLocks) }
