package java_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/java/internal/jars"
	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/proc/proctest"
)

func TestJarsAreWhatTheSourceBuildsTo(t *testing.T) {
	t.Parallel()
	built, err := jars.Build(filepath.Join(proctest.JDK(t, jars.JDK), "javac"), "src")
	proctest.Must(t, err)
	for name, data := range built {
		if committed, _ := os.ReadFile(name); !bytes.Equal(committed, data) {
			t.Errorf("%s is out of date: run go generate ./orchestrate/java", name)
		}
	}
}

// startApart starts a plain app whose /tmp is the returned folder, as a second user if asked.
func startApart(t *testing.T, jdk int, asNobody bool, options ...string) (app, string) {
	proctest.NeedNamespaces(t)
	cmd := javatest.With(javatest.Plain(t, jdk, "cancels"), options...)
	tmp := proctest.Dir(t)
	classes := slices.Index(cmd.Args, "-cp") + 1
	proctest.Must(t, os.CopyFS(tmp+"/classes", os.DirFS(cmd.Args[classes])))
	cmd.Args[classes] = "/tmp/classes"
	if asNobody {
		user := proctest.Nobody(t)
		cmd.Args = append([]string{proctest.Need(t, "setpriv"), fmt.Sprint("--reuid=", user.Uid), fmt.Sprint("--regid=", user.Gid), "--clear-groups"}, cmd.Args...)
	}
	cmd.Path = proctest.Need(t, "unshare")
	cmd.Args = append([]string{"unshare", "--mount", "sh", "-c", `"$0" --bind "$1" /tmp && cd /tmp && shift && exec "$@"`, proctest.Need(t, "mount"), tmp}, cmd.Args...)
	return start(t, cmd), tmp
}

func noFilesLeft(t *testing.T, tmp string) {
	t.Helper()
	left, err := filepath.Glob(tmp + "/*softstop*")
	proctest.Must(t, err)
	proctest.Equal(t, "the files left", fmt.Sprint(left), "[]")
}

func TestLoadIntoAnotherUsersJVMWithItsOwnTmp(t *testing.T) {
	onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
		a, tmp := startApart(t, jdk, true)
		c := a.attach()
		noFilesLeft(t, tmp)
		contains(t, c.stacks(), "com.acme.Plain.main")
		a.term()
		a.exits(143)
		proctest.Equal(t, "the losses", c.end().losses(), "pool-1 dropped 5")
		noFilesLeft(t, tmp)
	})
}

func TestFailedLoadLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, option := range []string{"-XX:-EnableDynamicAgentLoading", "-XX:+DisableAttachMechanism"} {
		t.Run(option, func(t *testing.T) {
			t.Parallel()
			a, tmp := startApart(t, 21, false, option)
			if _, err := a.load(t.Context()); err == nil {
				t.Error("the agent loaded")
			}
			noFilesLeft(t, tmp)
			a.term()
			a.exits(143)
		})
	}
}

func TestAgentNeedsOnlyTheBaseModule(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.With(javatest.Plain(t, 21, "cancels"), "--limit-modules=java.base,java.instrument"))
	c := a.attach()
	contains(t, c.stacks(), "no java.management")
	a.term()
	proctest.Equal(t, "the losses", c.end().losses(), "pool-1 dropped 5")
}

func TestLoadLeavesNothingWhenTheJVMIsKilledMeanwhile(t *testing.T) {
	t.Parallel()
	a, tmp := startApart(t, 17, false)
	a.attach()
	a.Signal(t, syscall.SIGSTOP)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failed := make(chan error, 1)
	go func() {
		_, err := a.load(ctx)
		failed <- err
	}()
	proctest.Eventually(t, "the load has made its files, or given up", func() bool {
		made, _ := filepath.Glob(tmp + "/.softstop*")
		return len(made) == 4 || len(failed) > 0
	})
	a.Signal(t, syscall.SIGKILL)
	a.Wait(t)
	if <-failed == nil {
		t.Error("the agent loaded")
	}
	noFilesLeft(t, tmp)
}

func TestLoadThatIsCalledOffPrintsNothingInTheApp(t *testing.T) {
	t.Parallel()
	for _, after := range []time.Duration{0, 3, 10, 25} {
		a := start(t, javatest.Plain(t, 17, "nothing"))
		ctx, cancel := context.WithTimeout(t.Context(), after*time.Millisecond)
		if stream, err := a.load(ctx); err == nil {
			stream.Close()
		}
		cancel()
		// The JVM serves one request at a time, so by the end of this one it is done with the first.
		a.attach()
		a.term()
		proctest.Equal(t, "the output", a.exits(143), "ready")
	}
}

func reportMedian(b *testing.B, unit string, times []time.Duration) {
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2].Microseconds())/1000, unit)
}

// BenchmarkLoad times, on fresh JVMs: attach and load, the same up to the whole first state, and TERM to exit.
func BenchmarkLoad(b *testing.B) {
	for _, jdk := range everyJDK {
		b.Run(fmt.Sprint("jdk", jdk), func(b *testing.B) {
			var load, state, exit, bareExit []time.Duration
			stop := func(a app) time.Duration {
				began := time.Now()
				a.term()
				a.Wait(b)
				return time.Since(began)
			}
			for b.Loop() {
				bareExit = append(bareExit, stop(start(b, javatest.Plain(b, jdk, "cancels"))))
				a := start(b, javatest.Plain(b, jdk, "cancels"))
				began := time.Now()
				stream, err := a.load(b.Context())
				proctest.Must(b, err)
				load = append(load, time.Since(began))
				watch(b, stream)
				state = append(state, time.Since(began))
				exit = append(exit, stop(a))
			}
			b.ReportMetric(0, "ns/op")
			reportMedian(b, "load-ms", load)
			reportMedian(b, "state-ms", state)
			reportMedian(b, "exit-ms", exit)
			reportMedian(b, "bare-exit-ms", bareExit)
		})
	}
}
