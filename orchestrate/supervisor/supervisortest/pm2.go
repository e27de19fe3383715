// Package supervisortest starts real supervisors for tests.
package supervisortest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"softstop.example/softstop/proc/proctest"
)

// PM2 starts a daemon with its home in dir and these apps, which are JSON objects with commas between them.
// It returns the daemon's PID.
func PM2(t testing.TB, dir, apps string, as *syscall.Credential) int {
	t.Helper()
	pm2, err := exec.LookPath("pm2")
	if err != nil {
		// This is where .ci/run installs it.
		pm2 = proctest.Need(t, "/opt/softstop-ci/npm/bin/pm2")
	}
	// A home with no "touch" file counts as a first run, on which pm2 asks its makers for the latest version.
	for name, text := range map[string]string{"apps.json": `{"apps": [` + apps + `]}`, "touch": ""} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command(pm2, "start", "apps.json")
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: as}
	cmd.Env = append(os.Environ(), "PM2_HOME="+dir, "PM2_DISABLE_VERSION_CHECK=true", "PATH="+filepath.Dir(pm2)+":"+os.Getenv("PATH"))
	if status := proctest.Start(t, cmd).Wait(t); status != 0 {
		t.Fatalf("pm2 start: status %#x", status)
	}
	text, _ := os.ReadFile(filepath.Join(dir, "pm2.pid"))
	daemon, err := strconv.Atoi(string(text))
	if err != nil || daemon <= 1 {
		t.Fatalf("pm2.pid holds %q", text)
	}
	t.Cleanup(func() { _ = syscall.Kill(daemon, syscall.SIGKILL) })
	return daemon
}
