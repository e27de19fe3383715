package inside_test

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

func viewOf(t *testing.T, cmd *exec.Cmd) inside.View {
	t.Helper()
	proctest.Anywhere(t)
	p := proctest.Start(t, cmd)
	p.Await(t, "ready")
	view, err := inside.Of(p.PID)
	if err != nil {
		t.Fatal(err)
	}
	return view
}

func TestRootLendsNoPower(t *testing.T) {
	cmd := exec.Command("sh", "-c", "echo ready; exec sleep 60")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: proctest.Nobody(t)}
	view, dir := viewOf(t, cmd), proctest.Dir(t)
	private := filepath.Join(dir, "private")
	if err := os.WriteFile(private, []byte("root's"), 0o640); err != nil {
		t.Fatal(err)
	}
	for range 50 {
		if _, err := view.ReadFile(private, 100); !errors.Is(err, fs.ErrPermission) {
			t.Fatalf("read of root's file as nobody: %v", err)
		}
		if _, err := os.ReadFile(private); err != nil {
			t.Fatalf("softstop lost its own rights: %v", err)
		}
	}
}

func TestPathsResolveInsideAPrivateTmp(t *testing.T) {
	proctest.NeedNamespaces(t)
	proctest.Need(t, "unshare")
	view := viewOf(t, exec.Command("unshare", "-m", "sh", "-c",
		"mount -t tmpfs none /tmp && echo theirs >/tmp/file && ln -s /tmp/file /tmp/link && echo ready && exec sleep 60"))
	if text, err := view.ReadFile("/tmp/link", 100); string(text) != "theirs\n" {
		t.Fatalf("got %q, %v", text, err)
	}
}

func TestTypesAreChecked(t *testing.T) {
	fifo := filepath.Join(proctest.Dir(t), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{fifo, "/dev/zero", "/tmp"} {
		if _, err := (inside.View{}).ReadFile(path, 1); err == nil {
			t.Errorf("%s was read as a regular file", path)
		}
	}
}

func TestDialNamesThePeer(t *testing.T) {
	path := filepath.Join(proctest.Dir(t), "sock")
	listener, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, peer, err := inside.View{}.Dial(path)
	if err != nil || peer != os.Getpid() {
		t.Fatalf("peer %d, %v", peer, err)
	}
	conn.Close()
}
