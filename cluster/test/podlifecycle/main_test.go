// Package podlifecycle tests the pod lifecycle controller and its webhook.
package podlifecycle

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
