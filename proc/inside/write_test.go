package inside_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/proctest"
)

// furnished makes a folder of root's that holds "safe/file", and "theirs", which is nobody's. Then it runs a script there.
func furnished(t *testing.T, script string) string {
	t.Helper()
	proctest.Nobody(t)
	cmd := exec.Command("sh", "-ec", "chmod 755 .; mkdir safe theirs; chown 65534 theirs; echo secret >safe/file; "+script)
	cmd.Dir = proctest.Dir(t)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return cmd.Dir + "/"
}

func TestRootWritesThroughNoLinkOfAnotherUsers(t *testing.T) {
	for script, path := range map[string]string{
		"ln -s ../safe/file theirs/log; chown -h 65534 theirs/log":     "theirs/log",
		"ln -s ../safe/new theirs/log; chown -h 65534 theirs/log":      "theirs/log",
		"ln -s ../safe theirs/run; chown -h 65534 theirs/run":          "theirs/run/new/file",
		"ln -s ../safe/file theirs/renamed":                            "theirs/renamed",
		"ln -s ../safe theirs/run; ln -s theirs/run roots":             "roots/file",
		"mkdir -m 777 open; ln -s ../safe/file open/log":               "open/log",
		"mkdir -m 1777 tmp; ln -s ../safe tmp/x; chown -h 65534 tmp/x": "tmp/x/file",
		"ln safe/file theirs/log":                                      "theirs/log",
	} {
		dir := furnished(t, script)
		_, created := inside.Create(dir+path, os.O_APPEND, 0o755)
		for _, err := range []error{inside.CheckWrite(dir + path), created} {
			if err == nil || !strings.Contains(err.Error(), "another user controls") {
				t.Errorf("%s: got %v", script, err)
			}
		}
		_ = inside.Replace(dir+path, []byte("1"), 0o644, 0o755)
		_ = inside.Remove(dir + path)
		text, _ := os.ReadFile(dir + "safe/file")
		files, _ := os.ReadDir(dir + "safe")
		if string(text) != "secret\n" || len(files) != 1 {
			t.Errorf("%s: left %q in %v", script, text, files)
		}
	}
}

func TestRootFollowsItsOwnLinks(t *testing.T) {
	dir := furnished(t, `ln -s "$PWD/theirs" run; ln -s ../run/a/pid safe/pid; ln -s loop loop`)
	proctest.Must(t, inside.CheckWrite(dir+"safe/pid"))
	proctest.Must(t, inside.Replace(dir+"safe/pid", []byte("1"), 0o644, 0o755))
	file, err := inside.Create(dir+"run/a/pid", os.O_APPEND, 0)
	proctest.Must(t, err)
	_, err = file.WriteString("2")
	proctest.Must(t, err)
	file.Close()
	text, _ := os.ReadFile(dir + "theirs/a/pid")
	proctest.Equal(t, "the file", string(text), "12")
	if inside.CheckWrite(dir+"loop") == nil {
		t.Error("a loop of links was accepted")
	}
}
