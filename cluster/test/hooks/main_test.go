// Package hooks tests hooks, and the webhooks that they serve.
package hooks

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
