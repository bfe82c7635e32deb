// Package connection tests configs, passwords and connection Secrets.
package connection

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, harness.WaitingForLocks) }
