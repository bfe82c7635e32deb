// Package imports tests how kubectl xpg import takes over a server, and the resources of provider-sql.
package imports

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, harness.BuildXPG) }
