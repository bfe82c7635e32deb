// Package kinds tests what single kinds need the API server for. The rest of each kind is tested in internal/object.
// Package kinds tests what each kind does on the server.
package kinds

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
