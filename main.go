// softstop stops running services in stages, and shows what each one is waiting for.
package main

import (
	"os"
	"runtime"

	"softstop.example/softstop/ui/cli"
	"softstop.example/softstop/ui/termguard"
)

func main() {
	termguard.Restore()
	// While none of its processors is idle, Go's scheduler keeps taking them from threads that are in system calls.
	// That costs a walk of /proc an eighth of its time.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	os.Exit(cli.Main(os.Args[1:]))
}
