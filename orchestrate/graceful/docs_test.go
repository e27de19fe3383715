package graceful

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
)

const module = "softstop.example/softstop"

// outsideModule makes a module outside the checkout from the program in the manual, and returns a way to run go in it.
func outsideModule(t *testing.T, dir string) func(args ...string) string {
	checkout, _ := filepath.Abs("../..")
	page, err := os.ReadFile(filepath.Join(checkout, "docs", "go.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, program, _ := strings.Cut(string(page), "```go\n")
	program, _, _ = strings.Cut(program, "```")
	if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	goTool := proctest.Need(t, "go")
	run := func(args ...string) string {
		cmd := exec.Command(goTool, args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off", "GOFLAGS=-buildvcs=false")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return string(out)
	}
	run("mod", "init", "orders")
	run("mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+checkout)
	return run
}

func TestTheManualsProgramLinksOnlyTheLibraryAndKeepsEveryOrder(t *testing.T) {
	t.Parallel()
	proctest.Anywhere(t)
	dir := t.TempDir()
	goCommand := outsideModule(t, dir)
	linked := strings.Fields(goCommand("list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}"))
	if want := []string{module + "/orchestrate/report", module + "/orchestrate/graceful", "orders"}; !slices.Equal(linked, want) {
		t.Errorf("it links %v", linked)
	}
	goCommand("build")

	port := proctest.Port(t)
	cmd := exec.Command("./orders", "-addr", fmt.Sprint("127.0.0.1:", port))
	cmd.Dir = dir
	p := proctest.Start(t, cmd)
	proctest.Eventually(t, "it listens", func() bool { return proctest.Listens(port) })
	const orders = 20
	for id := range orders {
		response, err := http.Post(fmt.Sprintf("http://127.0.0.1:%d/orders/%d", port, id), "", nil)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
	}
	p.Signal(t, syscall.SIGTERM)
	status := p.Wait(t)
	if saved, _ := os.ReadFile(filepath.Join(dir, "orders.log")); status != 0 || strings.Count(string(saved), "\n") != orders {
		t.Errorf("wait status %#x, and it saved %q", int(status), saved)
	}
}

func TestThePythonAppSpeaksTheProtocol(t *testing.T) {
	t.Parallel()
	proctest.Anywhere(t)
	p := start(t, exec.Command(proctest.Need(t, "python3"), "../../testdata/apps/reporter.py", "snake"))
	c := watch(t, socketOf(p))
	if hello := c.all()[0]; hello.Name != "snake" || hello.Version != report.Version || !slices.Contains(hello.Can, report.CanDrain) {
		t.Errorf("it began with %+v", hello)
	}
	c.wantPool(t, report.Pool{Name: "workers", State: report.Open, Active: 2, Queued: 8})
	c.enter(report.Drain, time.Minute)
	c.enter(report.Drain, time.Minute)
	c.awaitPhase(t, report.PhaseDrained)
	c.wantPool(t, report.Pool{Name: "workers", State: report.Done, Completed: 10})
	c.wantHook(t, "flush", report.Pending)
	p.Signal(t, syscall.SIGTERM)
	status := p.Wait(t)
	<-c.closed
	c.wantHook(t, "flush", report.Done)
	if _, err := os.Lstat(socketOf(p)); status != 0 || !errors.Is(err, fs.ErrNotExist) || p.Output() != "ready\ndrained\nflushed\n" {
		t.Errorf("wait status %#x, socket %v, output %q", int(status), err, p.Output())
	}
}
