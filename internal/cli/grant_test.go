package cli

import (
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
)

func TestGrantNamesWhatIsWrong(t *testing.T) {
	for line, want := range map[string]string{
		"--member-of g --for 4h":                            "one role",
		"a --for 4h":                                        "--member-of",
		"a --member-of a --for 4h":                          "itself",
		"a --member-of g":                                   "--for 4h",
		"a --member-of g --for 4":                           "units",
		"a --member-of g --for 4hours":                      "units",
		"a --member-of g --for 99999999w":                   "--for",
		"a --member-of g --for 0s":                          "at least 1s",
		"a --member-of g --for -1h":                         "at least 1s",
		"a --member-of g --for 1h --provider-config-kind X": "ClusterProviderConfig",
		"a --for 1h --member-of " + strings.Repeat("é", 32): "63 bytes",
	} {
		xpg(t, "", strings.Fields("grant "+line)...).want(exit.Input, "error: ", want)
	}
}

func TestGrantPrintsItsManifestWithoutACluster(t *testing.T) {
	line := strings.Fields("grant yes --member-of 1e3 --for 2d -n shop")
	xpg(t, "", line...).want(exit.Cluster, "no cluster is configured")
	xpg(t, "", append(line, "--dry-run=client")...).want(exit.Fine, "kind: GrantRole", "namespace: shop", `grantRole: "1e3"`, `role: "yes"`, "until: ")
}
