package hosts

import (
	"fmt"
	"testing"

	"softstop.example/softstop/ui/e2e"
)

func TestLogsAndStatusOfOtherHosts(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2).open()
	for i, m := range s.machines {
		m.write("shop.out", fmt.Sprintf("line %d \x1b[2J\n", i+1))
	}
	follow := s.start("logs", "-f", "--host", s.names, "shop").AwaitStdout(`shop@web1 | line 1 \x1b[2J`).AwaitStdout("shop@web2 | line 2")
	s.machines[1].write("shop.out", "written anew\n")
	follow.AwaitStdout("shop@web2 | written anew")

	s.run(0, "status", "--json", "--host", s.names).Says(`"host":"web2"`, `"health":"ready"`, `"busy":0`)
	bare := s.command("status", "--host", "web2")
	bare.Dir = t.TempDir()
	e2e.Start(t, bare).Exits(0).Says("shop@web2")
}
