// Package kinds tests what each kind does on the server.
package kinds

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
