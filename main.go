// softstop stops running services in stages, and shows what each one is waiting for.
package main

import (
	"os"

	"softstop.example/softstop/ui/cli"
	"softstop.example/softstop/ui/termguard"
)

func main() {
	termguard.Restore()
	os.Exit(cli.Main(os.Args[1:]))
}
