// Package cli tests kubectl-xpg.
package cli

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, harness.BuildXPG) }
