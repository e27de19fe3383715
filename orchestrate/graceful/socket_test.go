package graceful

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
)

func TestEachConsoleGetsTheWholeStateAndTheSocketGoesAtExit(t *testing.T) {
	t.Parallel()
	p := start(t, fixture("simple"))
	for path, want := range map[string]fs.FileMode{socketOf(p): 0o600, filepath.Dir(socketOf(p)): 0o700} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s is %v, %v", path, info, err)
		}
	}
	consoles := []*console{watch(t, socketOf(p)), watch(t, socketOf(p))}
	consoles[0].send(report.Message{Type: report.TypeStacks})
	proctest.Eventually(t, "the stacks have come", func() bool {
		return strings.Contains(consoles[0].last(report.TypeStacks, "").Text, "graceful.simpleApp")
	})
	p.Signal(t, syscall.SIGTERM)
	wantCleanStop(t, p)
	for _, c := range consoles {
		<-c.closed
		var opening []string
		for _, m := range c.all()[:6] {
			opening = append(opening, fmt.Sprintf("%s %s%s", m.Type, m.Name, m.Phase))
		}
		if got := strings.Join(opening, ", "); got != "hello simple, pool workers, hook leave, hook outbox, hook db, phase running" {
			t.Errorf("the opening is %s", got)
		}
		c.wantPool(t, report.Pool{Name: "workers", State: report.Done, Completed: 1})
		c.wantHook(t, "db", report.Done)
		c.awaitPhase(t, report.PhaseDone)
	}
	if _, err := os.Lstat(socketOf(p)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the socket is left: %v", err)
	}
}

func TestAStalledOrBabblingConsoleDoesNotBlockTheApp(t *testing.T) {
	t.Parallel()
	p := start(t, fixture("simple"))
	stalled := dialSocket(t, socketOf(p))
	// The answers add up to several times what the kernel buffers.
	for range 300 {
		fmt.Fprintln(stalled, `{"type":"stacks"}`)
		time.Sleep(time.Millisecond)
	}
	c := watch(t, socketOf(p))
	fmt.Fprintf(c.conn, "rubbish\n[]\n%s\n", strings.Repeat("x", 2*report.MaxLine))
	c.enter(report.Drain, time.Minute)
	c.awaitPhase(t, report.PhaseDrained)
	p.Signal(t, syscall.SIGTERM)
	wantCleanStop(t, p)
}

func TestAStaleSocketIsReplacedAndNothingElseIs(t *testing.T) {
	t.Parallel()
	dir := proctest.Dir(t)
	for _, name := range []string{"stale", "live"} {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, name)})
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		if listener.SetUnlinkOnClose(false); name == "stale" {
			listener.Close()
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "file"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"stale", "live", "file", "no/folder"} {
		path := filepath.Join(dir, name)
		before, _ := os.Lstat(path)
		p := start(t, fixture("simple", report.SocketVariable+"="+path))
		warnings := 1
		if name == "stale" {
			warnings, before = 0, nil
			watch(t, path)
		}
		p.Signal(t, syscall.SIGTERM)
		wantCleanStop(t, p)
		if got := strings.Count(p.Output(), "no report socket"); got != warnings {
			t.Errorf("%s: %d warnings", name, got)
		}
		if after, _ := os.Lstat(path); (before != nil || after != nil) && !os.SameFile(before, after) {
			t.Errorf("%s was %v and is %v", name, before, after)
		}
	}
}

func TestTheSocketFolderMustBeTheUsersOwn(t *testing.T) {
	dir := proctest.Dir(t)
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(dir, link); err != nil {
		t.Fatal(err)
	}
	if makePrivate(link) == nil {
		t.Error("a link was accepted")
	}
	err := makePrivate(dir)
	if info, _ := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("an open folder gave %v and has mode %v", err, info.Mode())
	}
	if err := os.Chown(dir, int(proctest.Nobody(t).Uid), -1); err != nil || makePrivate(dir) == nil {
		t.Errorf("another user's folder was accepted (%v)", err)
	}
}

func FuzzRequests(f *testing.F) {
	f.Add([]byte(`{"type":"stage","stage":"drain","ms":9223372036854775807}`))
	f.Add([]byte("{\"type\":\"stage\",\"stage\":\"terminate\",\"ms\":-1}\r\n{\"type\":\"stacks\"}\n\xff"))
	f.Fuzz(func(t *testing.T, input []byte) {
		a := newApp("fuzz")
		c := newClient(a)
		c.read(bytes.NewReader(input))
		if a.stopping.happened() || a.deadline.from != nil {
			t.Fatalf("%q started a stop or left a deadline", input)
		}
		c.read(bytes.NewReader(append(input, "\n"+`{"type":"stage","stage":"drain"}`+"\n"...)))
		if a.Ready() {
			t.Fatalf("%q hid the request after it", input)
		}
	})
}
