// Package drift tests how drift and health are noticed and reported.
package drift

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
