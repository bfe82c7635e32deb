// Command kubectl-xpg is the kubectl plugin of the Crossplane provider for PostgreSQL.
package main

import (
	"os"

	"github.com/xpg-project/provider-postgresql/internal/cli"
)

// version is set by the linker.
var version = "devel"

func main() { os.Exit(cli.Main(version)) }
