package config

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestLoad(t *testing.T) {
	const stranger = 54321
	file := func(path string) error { return os.WriteFile(path, []byte("services: {a: {pidfile: a.pid}}"), 0o644) }
	needRoot := func(t *testing.T, err error) error {
		if err != nil {
			t.Skip("only root can give a file away")
		}
		return nil
	}
	for name, c := range map[string]struct {
		prepare func(t *testing.T, path string) error
		refusal string
	}{
		"own":            {func(*testing.T, string) error { return nil }, ""},
		"group may edit": {func(_ *testing.T, path string) error { return os.Chmod(path, 0o664) }, ""},
		"all may edit":   {func(_ *testing.T, path string) error { return os.Chmod(path, 0o666) }, "anyone may write"},
		"a stranger's":   {func(t *testing.T, path string) error { return needRoot(t, os.Chown(path, stranger, -1)) }, "another user"},
		"the sudoer's": {func(t *testing.T, path string) error {
			t.Setenv("SUDO_UID", "54321")
			return needRoot(t, os.Chown(path, stranger, -1))
		}, ""},
		"a stranger's link": {func(t *testing.T, path string) error {
			if err := os.Rename(path, "real"); err != nil {
				return err
			}
			if err := os.Symlink("real", path); err != nil {
				return err
			}
			return needRoot(t, os.Lchown(path, stranger, -1))
		}, "another user"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			t.Chdir(dir)
			if err := file("softstop.yaml"); err != nil {
				t.Fatal(err)
			}
			if err := c.prepare(t, "softstop.yaml"); err != nil {
				t.Fatal(err)
			}
			if _, err := Load("softstop.yaml", false); (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("picked up: %v", err)
			}
			f, err := Load("softstop.yaml", true)
			if err != nil {
				t.Fatalf("named: %v", err)
			}
			same(t, f.Services[0].Selector.Pidfile, filepath.Join(dir, "a.pid"))
		})
	}
}

func TestLoadOfWhatIsNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "softstop.yaml")
	if f, err := Load(path, false); f != nil || err != nil {
		t.Errorf("absent: %v, %v", f, err)
	}
	if _, err := Load(path, true); err == nil {
		t.Error("a named file may be absent")
	}
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(path, false); err == nil {
		t.Error("a FIFO is picked up")
	}
	if _, err := Load("/dev/zero", true); err == nil || !strings.Contains(err.Error(), "larger than") {
		t.Errorf("endless: %v", err)
	}
}
