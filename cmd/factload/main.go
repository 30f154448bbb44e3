// Factload loads facts into PostgreSQL, each with the dimension keys of its own time.
package main

import (
	"os"

	"github.com/starload/starload/internal/cli"
)

func main() { os.Exit(cli.Main(cli.Factload)) }
