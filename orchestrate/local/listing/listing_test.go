package listing

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/profile"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

func newList() *List { return New(proc.Default(), nil, profile.NewSet(nil)) }

// crowd starts idle processes, a server, and a server that has its listener in place of its input.
func crowd(t testing.TB, size int) (ports []string) {
	t.Helper()
	script := fmt.Sprintf(`i=0; while [ $i -lt %d ]; do sleep 600 & i=$((i+1)); done; echo ready; wait`, size)
	proctest.Start(t, exec.Command("sh", "-c", script)).Await(t, "ready")
	for _, then := range []string{"", "os.dup2(s.fileno(), 0); os.closerange(3, 1024)"} {
		port := proctest.Port(t)
		source := fmt.Sprintf("import os, socket, time\ns = socket.create_server(('127.0.0.1', %d))\n%s\nprint('ready', flush=True)\ntime.sleep(600)", port, then)
		proctest.Start(t, exec.Command(proctest.Need(t, "/usr/bin/python3"), "-c", source)).Await(t, "ready")
		ports = append(ports, fmt.Sprint(":", port))
	}
	return ports
}

func portsOf(listing orchestrate.Listing) string {
	var ports []string
	for _, row := range listing.Rows {
		ports = append(ports, row.Ports...)
	}
	return strings.Join(ports, " ")
}

func TestACrowdedHostShowsItsServicesFirstAndThenAll(t *testing.T) {
	ports, list := crowd(t, crowded), newList()
	first, glanced := list.Glance(orchestrate.Selection{})
	unrelated := slices.ContainsFunc(first.Rows, func(row orchestrate.Row) bool { return !row.IsService() })
	if !glanced || !first.Partial || unrelated || !strings.HasPrefix(portsOf(first), ports[0]) {
		t.Errorf("the first listing has %d rows, with the ports %s", len(first.Rows), portsOf(first))
	}
	if _, again := list.Glance(orchestrate.Selection{}); again {
		t.Error("it took a second glance")
	}
	all, err := list.Read(orchestrate.Selection{}, first.Version)
	if err != nil || len(all.Rows) < crowded || portsOf(all) != strings.Join(ports, " ") {
		t.Errorf("the second has %d rows, with the ports %s (%v)", len(all.Rows), portsOf(all), err)
	}
}

func BenchmarkListing(b *testing.B) {
	crowd(b, 5000)
	b.Run("glance", func(b *testing.B) {
		for b.Loop() {
			newList().Glance(orchestrate.Selection{})
		}
	})
	b.Run("all", func(b *testing.B) {
		for b.Loop() {
			_, _ = newList().Read(orchestrate.Selection{}, 0)
		}
	})
	list := newList()
	b.Run("change", func(b *testing.B) {
		for b.Loop() {
			list.taskCounts, list.selection.User = "", "changed"
			_, _ = list.Read(orchestrate.Selection{}, 0)
		}
	})
	b.Run("idle", func(b *testing.B) {
		for b.Loop() {
			_, _ = list.Read(orchestrate.Selection{}, list.version)
		}
	})
}
