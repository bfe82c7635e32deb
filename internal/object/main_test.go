package object_test

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
)

// The tests that span kinds are here, and so are those of the small kinds, as
// each package that needs a server takes seconds to link and to start.
func TestMain(m *testing.M) { objecttest.Main(m) }
