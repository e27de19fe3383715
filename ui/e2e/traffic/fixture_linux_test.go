package traffic

import (
	"crypto/x509"
	"encoding/pem"
	"flag"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

var stops = flag.Int("stops", 1, "how often to stop each server; above 1, a plain kill is measured too")

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them can run at once than there are cores.
	_ = flag.Set("test.parallel", "4")
	proctest.Main(m)
}

// The command lines of the servers, in which $PORT and $APPS are filled in.
const (
	python   = "/usr/bin/python3 $APPS/server.py $PORT"
	node     = "node $APPS/server.js $PORT"
	golang   = "$APPS/server $PORT"
	gunicorn = "gunicorn -w 3 -b 127.0.0.1:$PORT --pythonpath $APPS server:wsgi"
	uvicorn  = "uvicorn --port $PORT --app-dir $APPS --log-level error server:asgi"
)

// apps is a folder that every user can read, with the servers and a certificate.
var apps = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(proctest.Scratch(), "apps")
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		return "", err
	}
	if out, err := exec.Command("go", "build", "-o", dir+"/server", "./testdata/goserver").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return dir, nil
})

var certificate = sync.OnceValue(func() []byte {
	s := httptest.NewTLSServer(nil)
	defer s.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(s.TLS.Certificates[0].PrivateKey)
	return append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})...)
})

// server runs as an unprivileged user, in a folder of its own. A request for /hold is answered once it is released.
type server struct {
	*proctest.Process
	t                *testing.T
	dir              string
	port             int
	network, address string
	tls              bool
}

func newServer(t *testing.T) *server {
	proctest.NeedNamespaces(t)
	e2e.Binary(t) // no server is to wait under load for the build
	s := &server{t: t, dir: proctest.Dir(t), port: proctest.Port(t), network: "tcp"}
	s.address = "127.0.0.1:" + strconv.Itoa(s.port)
	return s
}

func (s *server) command(line string) *exec.Cmd {
	dir, err := apps()
	proctest.Must(s.t, err)
	argv := strings.Fields(strings.NewReplacer("$APPS", dir, "$PORT", strconv.Itoa(s.port), "$DIR", s.dir).Replace(line))
	s.tls = slices.Contains(argv, "tls") || slices.Contains(argv, "--certfile")
	if slices.Contains(argv, "ipv6") {
		s.address = "[::1]:" + strconv.Itoa(s.port)
	}
	s.write("tls.pem", string(certificate()))
	cmd := exec.Command(proctest.Need(s.t, argv[0]), argv[1:]...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: proctest.Nobody(s.t)}
	return cmd
}

func start(t *testing.T, line string) *server {
	s := newServer(t)
	return s.run(s.command(line))
}

func (s *server) run(cmd *exec.Cmd) *server {
	s.Process = proctest.Start(s.t, cmd)
	proctest.Eventually(s.t, "the server listens", func() bool {
		conn, err := net.Dial(s.network, s.address)
		return err == nil && conn.Close() == nil
	})
	return s
}

func (s *server) write(name, text string) {
	proctest.WriteFile(s.t, filepath.Join(s.dir, name), text, 0o644)
}

func (s *server) release() { s.write("go", "") }

func (s *server) hold() { os.Remove(filepath.Join(s.dir, "go")) }

func (s *server) ledger(word string) int {
	text, _ := os.ReadFile(filepath.Join(s.dir, "ledger"))
	return strings.Count(string(text), word)
}

func (s *server) awaitBegun(n int) {
	s.t.Helper()
	proctest.Eventually(s.t, fmt.Sprint(n, " requests have begun"), func() bool { return s.ledger("begin") >= n })
}

// softstop calls softstop on the server, as root or as the server's own user.
func (s *server) softstop(root bool, args ...string) *e2e.Call {
	cmd := e2e.Command(s.t, append(args, "--json", strconv.Itoa(s.PID))...)
	// The servers have one name, and none is to be judged by the history of another.
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "XDG_STATE_HOME="+proctest.Dir(s.t)+"/state")
	if !root {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: proctest.Nobody(s.t)}
	}
	return e2e.Start(s.t, cmd)
}

func (s *server) stop(flags ...string) *e2e.Call { return s.softstop(true, append(flags, "stop")...) }

// awaitInFlight waits until softstop shows so many requests in flight.
func awaitInFlight(t *testing.T, call *e2e.Call, n int64) {
	t.Helper()
	proctest.Eventually(t, fmt.Sprint("softstop shows ", n, " requests"), func() bool {
		return slices.ContainsFunc(e2e.All[event.Pool](call, ""), func(p e2e.Timed[event.Pool]) bool { return p.Is.Active+p.Is.Queued == n })
	})
}

func wantCut(t *testing.T, call *e2e.Call, n int) {
	t.Helper()
	losses := call.Exits(4).Ends("", event.Incomplete).Losses
	if len(losses) != 1 || losses[0].Kind != event.LostRequests || losses[0].Count != n {
		t.Errorf("the losses are %+v, want %d requests", losses, n)
	}
}
