// Command provider is the Crossplane provider for PostgreSQL.
package main

import "github.com/xpg-project/provider-postgresql/internal/controller/provider"

// version is set by the linker.
var version = "devel"

func main() { provider.Main(version) }
