// Package operate tests the commands that only look: status, find, logs, history and watch.
package operate

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// No test here runs beside another, since most list all that runs.
func TestMain(m *testing.M) { proctest.Main(m) }

// server listens on each port or path among its arguments, and never answers. On the first, it reads the requests.
const server = `import socket, sys, threading, time
def listen(at):
    if at.isdigit():
        return socket.create_server(("127.0.0.1", int(at)))
    return socket.create_server(at, family=socket.AF_UNIX)
def serve(listener, clients):
    while True:
        clients.append(listener.accept()[0])
for at in sys.argv[1:]:
    threading.Thread(target=serve, args=[listen(at), []], daemon=True).start()
print("ready", flush=True)
time.sleep(600)
`

// client connects to a port or a path, and sends its second argument if it has one.
const client = `import socket, sys, time
at = sys.argv[1]
link = socket.socket(socket.AF_INET if at.isdigit() else socket.AF_UNIX)
link.connect(("127.0.0.1", int(at)) if at.isdigit() else at)
link.sendall("".join(sys.argv[2:]).encode())
print("ready", flush=True)
time.sleep(600)
`

func write(t *testing.T, path, text string) string {
	t.Helper()
	proctest.WriteFile(t, path, text, 0o644)
	return path
}

// python runs a script from its folder, which is made under a new one.
func python(t *testing.T, name, source string, args ...string) *proctest.Process {
	t.Helper()
	path := write(t, filepath.Join(proctest.Dir(t), name), source)
	cmd := exec.Command(proctest.Need(t, "/usr/bin/python3"), append([]string{filepath.Base(path)}, args...)...)
	cmd.Dir = filepath.Dir(path)
	p := proctest.Start(t, cmd)
	p.Await(t, "ready")
	return p
}

func port(t *testing.T) string { return strconv.Itoa(proctest.Port(t)) }

func pid(p *proctest.Process) string { return strconv.Itoa(p.PID) }

// row is a line of status --json or find --json.
type row struct {
	PID          int
	Name, Health string
	HealthReason string `json:"health_reason"`
	Ports        []string
	Busy         *int
}

func rows(t *testing.T, exit int, args ...string) (all []row) {
	t.Helper()
	for line := range strings.Lines(e2e.Run(t, exit, append(args, "--json")...).Stdout()) {
		var r row
		proctest.Must(t, json.Unmarshal([]byte(line), &r))
		all = append(all, r)
	}
	return all
}

// names joins the names of some rows by spaces.
func names(all []row) string {
	var list []string
	for _, r := range all {
		list = append(list, r.Name)
	}
	return strings.Join(list, " ")
}

// selects requires each word to select one process and no other.
func selects(t *testing.T, p *proctest.Process, words ...string) {
	t.Helper()
	for _, word := range words {
		if found := rows(t, 0, "find", word); len(found) != 1 || found[0].PID != p.PID {
			t.Errorf("%s selects %+v, want PID %d", word, found, p.PID)
		}
	}
}
