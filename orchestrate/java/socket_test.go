package java_test

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
)

func absent(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Lstat(path); err == nil {
		t.Errorf("%s is left behind", path)
	}
}

func mode(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Lstat(path)
	proctest.Must(t, err)
	return info.Mode()
}

func withSocket(cmd *exec.Cmd, path string) *exec.Cmd {
	cmd.Env = append(os.Environ(), report.SocketVariable+"="+path)
	return cmd
}

func TestSocketIsPrivateSharedAndRemoved(t *testing.T) {
	onJDKs(t, []int{17, 25}, func(t *testing.T, jdk int) {
		a := start(t, javatest.Library(t, jdk, "idle"))
		proctest.Equal(t, "the folder's mode", mode(t, filepath.Dir(a.socket())), fs.ModeDir|0o700)
		proctest.Equal(t, "the socket's mode", mode(t, a.socket()), fs.ModeSocket|0o600)
		first, second := a.connect(jdk), a.connect(jdk)

		brief := dial(t, a.socket()).(*net.UnixConn)
		fmt.Fprintln(brief, `{"type":"stacks"}`)
		proctest.Must(t, brief.CloseWrite())
		answer, err := io.ReadAll(brief)
		proctest.Must(t, err)
		contains(t, string(answer), `"hello"`, `"phase"`, "Full thread dump")

		a.term()
		a.exits(143)
		proctest.Equal(t, "the first console's losses", first.end().losses(), "")
		proctest.Equal(t, "the second console's losses", second.end().losses(), "")
		absent(t, a.socket())
	})
}

func TestSocketReplacesOnlyWhatIsStale(t *testing.T) {
	t.Parallel()
	dir := proctest.Dir(t)
	listen := func(name string) *net.UnixListener {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, name), Net: "unix"})
		proctest.Must(t, err)
		listener.SetUnlinkOnClose(false)
		t.Cleanup(func() { listener.Close() })
		return listener
	}
	listen("stale").Close()
	start(t, withSocket(javatest.Library(t, 17, "idle"), dir+"/stale"))
	proctest.Equal(t, "the app's name", watch(t, dial(t, dir+"/stale")).now().hello.Name, "orders")

	listen("live")
	proctest.Must(t, os.WriteFile(dir+"/file", nil, 0o644))
	for _, name := range []string{"live", "file", "no/folder"} {
		before, _ := os.Lstat(filepath.Join(dir, name))
		a := start(t, withSocket(javatest.Library(t, 17, "idle"), filepath.Join(dir, name)))
		a.term()
		output := a.exits(143)
		proctest.Equal(t, "the warnings about "+name, strings.Count(output, "no report socket"), 1)
		contains(t, output, "ready|deregister ready=false|db|jvm hook")
		if after, _ := os.Lstat(filepath.Join(dir, name)); before != nil && !os.SameFile(before, after) {
			t.Errorf("%s was replaced", name)
		}
	}
}

func TestStalledAndVanishedConsolesDoNoHarm(t *testing.T) {
	onJDKs(t, []int{8, 17}, func(t *testing.T, jdk int) {
		a := start(t, javatest.Library(t, jdk, "crowded"))
		for _, vanishes := range []bool{false, true} {
			stream, err := a.load(t.Context())
			proctest.Must(t, err)
			streams := []io.ReadWriteCloser{stream}
			if jdk >= 17 {
				streams = append(streams, dial(t, a.socket()))
			}
			for _, s := range streams {
				// The answer is far more than a FIFO or a socket holds.
				fmt.Fprintln(s, `{"type":"stacks"}`)
				_, err := io.CopyN(io.Discard, s, 10_000)
				proctest.Must(t, err)
				if vanishes {
					s.Close()
				}
				t.Cleanup(func() { s.Close() })
			}
		}
		c := a.connect(jdk)
		contains(t, c.stacks(), `"main"`, "more left out")
		a.term()
		a.Await(t, "deregister")
		a.open("go")
		proctest.Equal(t, "the output", a.exits(143), stopOutput)
		proctest.Equal(t, "the last phase", c.end().phase(), report.PhaseDone)
	})
}

func TestOnlyAWellFormedRequestDrains(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Library(t, 17, "idle"))
	c := a.connect(17)
	lines := []string{
		"", "{", "{}", "null", `{"type":"stage"}`, `{"type":"stage","stage":"kill"}`, `{"type":"stage","stage":"drain","ms":"soon"}`,
		`{"x":{"type":"stage","stage":"drain"}}`, `{"type":"stage","stage":"drain"} x`, `{"type":"\u12"}`, `{"type":"\q"}`, "\xff\x00",
		`{"x":` + strings.Repeat("[", 500_000), `{"type":"stage","stage":"drain","x":"` + strings.Repeat("a", report.MaxLine) + `"}`,
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		line := []byte(`{"type":"stage","x":[1,{"y":"]\"}"}],"stage":"terminate","ms":1000}`)
		line[random.IntN(len(line))] = `"\{}[],: u`[random.IntN(10)]
		lines = append(lines, string(line[:len(line)-random.IntN(3)]))
	}
	fmt.Fprintln(c.stream, strings.Join(lines, "\n"))
	if stacks := c.stacks(); strings.Contains(stacks, "softstop-lifecycle") {
		t.Error("rubbish started a drain")
	}
	fmt.Fprint(c.stream, ` { "new" : [1, {"stage": "]\"}"}], "stage" : "dr\u0061in", "ms" : 1e3, "type" : "stage" }`+"\r\n")
	c.until("it is drained", func(s state) bool { return s.phase() == report.PhaseDrained })
}

// FuzzRequests checks that a field which the app does not know, whatever it holds, is passed over.
func FuzzRequests(f *testing.F) {
	for _, value := range []string{`1`, `"a\"}"`, `[[],{"type":"x"}]`, `{"a":"\\"}`, `"é"`, `[`} {
		f.Add(value)
	}
	a := start(f, javatest.Library(f, 17, "idle"))
	f.Fuzz(func(t *testing.T, value string) {
		c := watch(t, dial(t, a.socket()))
		fmt.Fprintf(c.stream, `{"x":%s,"type":"stacks"}`+"\n", value)
		if !json.Valid([]byte(value)) || strings.Contains(value, "\n") {
			c.send(report.Message{Type: report.TypeStacks})
		}
		c.until("the stacks come", func(s state) bool { return len(s.ofType(report.TypeStacks)) > 0 })
	})
}
