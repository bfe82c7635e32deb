// Package tenancy tests that a namespace on a shared server reaches only what it created.
package tenancy

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, harness.WaitingForLocks) }
