// Package supervised proves the built binary under real systemd, Podman, supervisord and pm2.
package supervised

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/supervisor/supervisortest"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them can run at once than there are cores.
	_ = flag.Set("test.parallel", "10")
	supervisortest.Main(m)
}

// pastDefaultTimeout is longer than softstop waits for a service that has no settings.
const pastDefaultTimeout = 11 * time.Second

// app is testdata/app.py, or another server, with a folder and a port of its own.
type app struct {
	t    *testing.T
	dir  string
	port int
}

func newApp(t *testing.T) *app {
	a := &app{t, proctest.Dir(t), proctest.Port(t)}
	for _, name := range []string{"app.py", "launcher.py"} {
		text, err := os.ReadFile("testdata/" + name)
		proctest.Must(t, err)
		a.write(name, string(text))
	}
	// Supervisors put their children in groups of their own, which only this folder ties to the test.
	t.Cleanup(func() { proc.KillAll(proc.Default(), func(p *proc.Process) bool { return p.Cwd() == a.dir }) })
	return a
}

// fill puts the app's own in place of $APP, $DIR and $PORT.
func (a *app) fill(text string) string {
	port := strconv.Itoa(a.port)
	return strings.NewReplacer("$APP", "/usr/bin/python3 app.py "+port, "$DIR", a.dir, "$PORT", port).Replace(text)
}

func (a *app) write(name, text string) *app {
	a.t.Helper()
	proctest.WriteFile(a.t, filepath.Join(a.dir, name), a.fill(text), 0o644)
	return a
}

func (a *app) at() string { return fmt.Sprint(":", a.port) }
func (a *app) hold() *app { return a.write("hold", "") }
func (a *app) release()   { proctest.Must(a.t, os.Remove(a.dir+"/hold")) }

func (a *app) ledger() string {
	text, _ := os.ReadFile(a.dir + "/ledger")
	return strings.Join(strings.Fields(string(text)), " ")
}

func (a *app) wantLedger(want string) {
	a.t.Helper()
	proctest.Equal(a.t, "the app's ledger", a.ledger(), want)
}

func (a *app) awaitSignal() {
	a.t.Helper()
	proctest.Eventually(a.t, "the app is signalled", func() bool { return a.ledger() != "" })
}

func (a *app) awaitPort() {
	a.t.Helper()
	proctest.AwaitPort(a.t, a.port)
}

// command prepares softstop with the app's port as its selector, in the app's folder.
func (a *app) command(args ...string) *exec.Cmd {
	cmd := e2e.Command(a.t, append(args, a.at())...)
	cmd.Dir = a.dir
	return cmd
}

func (a *app) stop(flags ...string) *e2e.Call {
	a.t.Helper()
	return e2e.Start(a.t, a.command(append([]string{"stop", "--json"}, flags...)...))
}

func (a *app) stops() *e2e.Call {
	a.t.Helper()
	call := a.stop().Exits(0)
	call.Ends("", event.Stopped)
	return call
}

// stopAs is stop by a user other than root.
func (a *app) stopAs(user *syscall.Credential) *e2e.Call {
	cmd := a.command("stop", "--json")
	cmd.SysProcAttr, cmd.Env = &syscall.SysProcAttr{Credential: user}, append(os.Environ(), "XDG_STATE_HOME="+a.dir+"/state")
	return e2e.Start(a.t, cmd)
}

// unit runs a command line as a service, with more lines for its file.
func (a *app) unit(command string, settings ...string) supervisortest.Unit {
	a.t.Helper()
	u := supervisortest.Systemd(a.t).Service(a.fill("WorkingDirectory=$DIR\nExecStart=" + command + "\n" + strings.Join(settings, "\n")))
	a.awaitPort()
	return u
}

func (a *app) container(options string) supervisortest.Container {
	a.t.Helper()
	c := supervisortest.Systemd(a.t).Container(a.dir, strings.Fields(options), strings.Fields(a.fill("$APP"))...)
	a.awaitPort()
	return c
}

func (a *app) supervisord(command, settings string) {
	a.t.Helper()
	a.write("s.conf", "[supervisord]\nlogfile=$DIR/log\npidfile=$DIR/s.pid\nchildlogdir=$DIR\n[unix_http_server]\nfile=$DIR/s.sock\n"+
		"[rpcinterface:supervisor]\nsupervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"+
		"[program:web]\nstartsecs=0\ncommand="+command+"\n"+settings+"\n")
	cmd := exec.Command(proctest.Need(a.t, "supervisord"), "-n", "-c", "s.conf")
	cmd.Dir = a.dir
	proctest.Start(a.t, cmd).Await(a.t, "success: web")
	a.awaitPort()
}

func (a *app) pm2(settings string) {
	a.t.Helper()
	proctest.Must(a.t, os.Chmod(a.dir, 0o755))
	supervisortest.PM2(a.t, a.dir, a.fill(`{"script": "app.py", "args": "$PORT", "interpreter": "/usr/bin/python3", `+settings+`}`), nil)
	a.awaitPort()
}

// isDown requires a unit to be at rest, with no restart due.
func isDown(t *testing.T, u supervisortest.Unit) {
	t.Helper()
	if state := u.Show("SubState"); state != "dead" && state != "failed" {
		t.Errorf("%s is %s", u.Name, state)
	}
}

func planOf(call *e2e.Call) event.Target { return e2e.All[event.Plan](call, "")[0].Is.Targets[0] }
