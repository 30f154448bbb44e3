// Dimload loads slowly changing dimensions into PostgreSQL.
package main

import (
	"os"

	"github.com/starload/starload/internal/cli"
)

func main() { os.Exit(cli.Main(cli.Dimload)) }
