// Package credential tests Credentials and their rotation.
package credential

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, harness.BuildXPG) }
