// Package install tests softstop as it is shipped: built from a clone outside the checkout, and run from there.
package install

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestMain(m *testing.M) { proctest.Main(m) }

// These are in the /tmp that ends with the tests. With a fixed path, the clone's packages stay in the build cache.
const origin, clone = "/tmp/origin.git", "/tmp/clone"

// run requires a command to succeed, and returns its standard output. A build with a cold cache takes as long as it takes.
func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

// publish commits the source tree to a repository of its own, less what git ignores, and clones that.
func publish(t *testing.T) {
	git := proctest.Need(t, "git")
	for _, variable := range os.Environ() {
		// In a git hook these name the checkout's own repository and index.
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") {
			os.Unsetenv(name)
		}
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	run(t, "/tmp", git, "init", "--bare", origin)
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--message=Release"}, {"tag", "v1.2.3-rc1"}} {
		run(t, e2e.Root(), append([]string{git, "--git-dir=" + origin, "--work-tree=.", "-c", "user.name=test", "-c", "user.email=test@softstop.example"}, args...)...)
	}
	run(t, "/tmp", git, "clone", "file://"+origin, clone)
}

func TestShipping(t *testing.T) {
	proctest.NeedNamespaces(t)
	publish(t)
	bin := t.TempDir()
	t.Run("go install", func(t *testing.T) {
		run(t, clone, "env", "GOBIN="+bin, "go", "install", "-buildvcs=true", ".")
		works(t, bin+"/softstop")
	})
	t.Run("completion", func(t *testing.T) { completes(t, bin+"/softstop") })
	t.Run("deb", testDeb)
	t.Run("bad release", func(t *testing.T) {
		for _, args := range [][]string{{".ci/release", "linux/z80"}, {"VERSION=1 2", ".ci/release"}} {
			cmd := exec.Command("env", args...)
			cmd.Dir = clone
			e2e.Start(t, cmd).Exits(2).Says("release: ", "hint: ")
		}
	})
}

func testDeb(t *testing.T) {
	dpkg := proctest.Need(t, "dpkg-deb")
	// -trimpath would share nothing with the build cache of the other tests.
	run(t, clone, "env", "VERSION=", "GOFLAGS=-trimpath=false", ".ci/release", "linux/"+runtime.GOARCH)
	run(t, clone+"/dist", "sha256sum", "--check", "SHA256SUMS")
	deb, root := clone+"/dist/softstop_1.2.3-rc1_"+runtime.GOARCH+".deb", t.TempDir()
	proctest.Equal(t, "the package", run(t, root, dpkg, "--show", "--showformat=${Package} ${Version} ${Architecture}", deb), "softstop 1.2.3~rc1 "+runtime.GOARCH)
	run(t, root, dpkg, "--extract", deb, ".")
	for path, text := range map[string]string{
		"bash-completion/completions/softstop":    "__start_softstop",
		"zsh/vendor-completions/_softstop":        "#compdef softstop",
		"fish/vendor_completions.d/softstop.fish": "complete -c softstop",
		"doc/softstop/copyright":                  "Permission is hereby granted",
		"doc/softstop/README.md":                  "softstop",
		"doc/softstop/docs/install.md":            ".deb",
	} {
		if data, err := os.ReadFile(filepath.Join(root, "usr/share", path)); !strings.Contains(string(data), text) {
			t.Errorf("%s lacks %q: %v", path, text, err)
		}
	}
	binary, err := elf.Open(root + "/usr/bin/softstop")
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}
	works(t, root+"/usr/bin/softstop")
}

// works requires an installed softstop to know its version, and to stop a JVM with reports with no tool on its PATH.
func works(t *testing.T, softstop string) {
	proctest.Equal(t, "the version", run(t, "/", softstop, "--version"), "softstop 1.2.3-rc1\n")
	t.Run("stops a JVM", func(t *testing.T) {
		java := javatest.Plain(t, 17, "drains")
		app := proctest.Start(t, java)
		app.Await(t, "ready")
		cmd := exec.Command(softstop, "stop", "--json", "--drain-timeout=1m", strconv.Itoa(app.PID))
		cmd.Dir, cmd.Env = "/", append(os.Environ(), "PATH=", "JAVA_HOME=")
		c := e2e.Start(t, cmd).AwaitStdout(`"queued":18`).AwaitStdout(`"phase":"draining"`)
		javatest.Open(t, java, "go", "rest")
		c.Exits(0).Ends("com.acme.Plain", event.Stopped)
	})
}

func completes(t *testing.T, softstop string) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/softstop.yaml", []byte("services:\n  ledger:\n    port: 8081\n    start: ./ledger\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"lemon", "le$(id)", "mailer"} {
		cmd := exec.Command(filepath.Join(dir, name), "600")
		run(t, dir, "cp", proctest.Need(t, "sleep"), cmd.Path)
		proctest.Start(t, cmd)
	}
	// The last line tells the shell to offer no file names.
	for command, want := range map[string]string{"stop": "ledger\nlemon\n:4\n", "watch": "ledger\nlemon\n:4\n", "start": "ledger\n:4\n"} {
		proctest.Equal(t, "what follows "+command, run(t, dir, softstop, "__complete", command, "le"), want)
	}
}
