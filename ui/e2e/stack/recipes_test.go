package stack

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v4"

	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// recipe returns the block of docs/recipes.md that holds a text.
func recipe(t *testing.T, holds string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(e2e.Root(), "docs", "recipes.md"))
	for i, part := range strings.Split(string(page), "```") {
		if _, block, _ := strings.Cut(part, "\n"); i%2 == 1 && strings.Contains(block, holds) {
			return block
		}
	}
	t.Fatalf("no recipe holds %q (%v)", holds, err)
	return ""
}

func TestTheStopScriptRecipe(t *testing.T) {
	t.Parallel()
	java(t)
	jdk := proctest.JDK(t, 17)
	s := newStack(t, strings.ReplaceAll(recipe(t, "process: orders.jar"), "8081", "<orders>"))
	s.write("main.sh", recipe(t, "# main.sh"))
	s.write("manifest", "Main-Class: Service\nClass-Path: "+javatest.Jar(t)+"\n")
	e2e.Start(t, s.inside(exec.Command(jdk+"/jar", "cfm", "orders.jar", "manifest", "-C", "/tmp/service/classes", "."))).Exits(0)
	sh := func(exit int, script string) {
		t.Helper()
		cmd := s.inside(exec.Command("sh", "-c", fmt.Sprintf("export PATH=%s:$PATH PORT=%d; cd /; %s", jdk, s.port("orders"), script)))
		e2e.Start(t, cmd).Exits(exit)
	}
	script := s.path("main.sh")
	sh(3, script+" status")
	sh(0, script+" start")
	sh(0, script+" start")
	sh(0, script+" restart")
	sh(0, script+" status")
	sh(0, script+" kill")
	sh(0, script+" stop")
	sh(0, script+" start")
	for range 2 {
		sh(0, recipe(t, "--drain-timeout 30s orders.jar"))
	}
	sh(3, script+" status")
}

func TestTheKubernetesRecipe(t *testing.T) {
	t.Parallel()
	unshare, nsenter := proctest.Need(t, "unshare"), proctest.Need(t, "nsenter")
	var pod struct {
		Spec struct {
			Containers []struct {
				Lifecycle map[string]map[string]map[string][]string
			}
		}
	}
	s := newStack(t, "services: {app: {port: <app>}}")
	proctest.Must(s.t, yaml.Unmarshal([]byte(recipe(t, "preStop")), &pod))
	container := proctest.Start(t, exec.Command(unshare, "--pid", "--fork", "--kill-child", "--mount-proc",
		"sh", "-c", fmt.Sprintf("SOFTSTOP_NAME=orders PORT=%d exec %s Service", s.port("app"), java(t))))
	proctest.Eventually(t, "the app is ready", func() bool { return s.post("app", "/ready") == nil })
	app := s.process("app")

	hook := append([]string{"--target", fmt.Sprint(app.PID), "--pid", "--mount"}, pod.Spec.Containers[0].Lifecycle["preStop"]["exec"]["command"]...)
	e2e.Start(t, s.inside(exec.Command(nsenter, hook...))).Exits(0).Says("drained")
	if err := s.post("app", "/ready"); err == nil || !proc.Read(proc.Default(), app.PID).Running() {
		t.Fatalf("it is not drained and running: %v", err)
	}
	proctest.Must(s.t, syscall.Kill(app.PID, syscall.SIGTERM))
	proctest.Equal(t, "its exit code", container.Wait(t).ExitStatus(), 143)
}
