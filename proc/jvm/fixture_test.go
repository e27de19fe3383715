package jvm

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"softstop.example/softstop/proc/procfs"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

// jdk is a major version of Java.
type jdk int

// eachJDK runs a test on every supported version from first on.
func eachJDK(t *testing.T, first jdk, test func(*testing.T, jdk)) {
	t.Parallel()
	proctest.Anywhere(t)
	for _, version := range []jdk{8, 11, 17, 21, 25} {
		if version >= first {
			t.Run(fmt.Sprint("jdk", version), func(t *testing.T) {
				t.Parallel()
				proctest.JDK(t, int(version))
				test(t, version)
			})
		}
	}
}

var built struct {
	sync.Once
	jar string
	err error
}

// jar holds the app and the agent. It is built once, for Java 8, in the folder that ends with the tests.
func (j jdk) jar(t testing.TB) string {
	t.Helper()
	javac := filepath.Join(proctest.JDK(t, int(j)), "javac")
	built.Do(func() { built.jar, built.err = buildJar(javac) })
	if built.err != nil {
		t.Fatal(built.err)
	}
	return built.jar
}

func buildJar(javac string) (string, error) {
	dir, err := os.MkdirTemp(proctest.Scratch(), "jar")
	if err != nil {
		return "", err
	}
	out, err := exec.Command(javac, "-Xlint:all,-options", "-Werror", "-source", "8", "-target", "8", "-d", dir,
		"testdata/com/acme/App.java", "testdata/com/acme/Agent.java").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	manifest, _ := archive.Create("META-INF/MANIFEST.MF")
	fmt.Fprint(manifest, "Manifest-Version: 1.0\nMain-Class: com.acme.App\nAgent-Class: com.acme.Agent\n")
	path := filepath.Join(dir, "orders.jar")
	return path, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), os.WriteFile(path, jar.Bytes(), 0o644), os.Chmod(dir, 0o755))
}

// java is the launcher with these arguments, in a folder of its own. JAR stands for the app's jar.
func (j jdk) java(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(filepath.Join(proctest.JDK(t, int(j)), "java"))
	for _, arg := range args {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(arg, "JAR", j.jar(t)))
	}
	cmd.Dir, cmd.Env = proctest.Dir(t), []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}

// app runs the app with options for the JVM and things for it to do.
func (j jdk) app(t testing.TB, options string, does ...string) *exec.Cmd {
	t.Helper()
	return j.java(t, slices.Concat(strings.Fields(options), []string{"-jar", "JAR"}, does)...)
}

func write(t testing.TB, path, text string) {
	t.Helper()
	proctest.WriteFile(t, path, text, 0o644)
}

func ready(t testing.TB, cmd *exec.Cmd) *proctest.Process {
	t.Helper()
	p := proctest.Start(t, cmd)
	p.Await(t, "ready")
	return p
}

// subject is a JVM under test, which counts the QUITs that it is sent.
type subject struct {
	*proctest.Process
	*VM
	quits atomic.Int32
}

func start(t testing.TB, cmd *exec.Cmd) *subject {
	t.Helper()
	p := ready(t, cmd)
	return open(t, p, p.PID)
}

// open prepares to attach to pid, which is p or its descendant.
func open(t testing.TB, p *proctest.Process, pid int) *subject {
	t.Helper()
	handle, err := os.FindProcess(pid)
	if err != nil {
		t.Fatal(err)
	}
	s := &subject{Process: p}
	s.VM, err = Open(pid, func() error {
		s.quits.Add(1)
		return handle.Signal(syscall.SIGQUIT)
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), proctest.Patience)
	t.Cleanup(cancel)
	return ctx
}

func (s *subject) socket() string { return procfs.Path(s.View.PID, "root/tmp/"+s.socketName()) }

func (s *subject) dumps(t testing.TB) {
	t.Helper()
	if dump, err := s.ThreadDump(patient(t)); err != nil || !strings.Contains(dump, `"Reference Handler"`) {
		t.Fatalf("got %q, %v", dump, err)
	}
}

func (s *subject) refuses(t *testing.T, reason string) {
	t.Helper()
	_, err := s.ThreadDump(patient(t))
	wantError(t, err, reason)
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want %q", err, text)
	}
}

// unharmed checks that the JVM runs, was sent so many QUITs, printed no threads and has no trigger file left.
func (s *subject) unharmed(t *testing.T, quits int32) {
	t.Helper()
	if got := s.quits.Load(); got != quits || s.runs() != nil || strings.Contains(s.Output(), "Full thread dump") {
		t.Errorf("%d QUITs, want %d; state %v; output %q", got, quits, s.runs(), s.Output())
	}
	if trigger := fmt.Sprint("/tmp/.attach_pid", s.View.InnerPID); s.View.Exists(trigger) {
		t.Errorf("%s was left behind", trigger)
	}
}
