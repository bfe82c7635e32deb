// Package lifecycle tests every kind from its creation to its deletion, and the text in its fields.
package lifecycle

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
