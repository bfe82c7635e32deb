// Package policy tests management policies, reconcile policies and references.
package policy

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, harness.WaitingForLocks) }
