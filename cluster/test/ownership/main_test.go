// Package ownership tests which resource may write to an object, and which may not.
package ownership

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, harness.WaitingForLocks) }
