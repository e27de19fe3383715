package jvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/proc/procfs"
	"softstop.example/softstop/proc/proctest"
)

func TestCallersAtOnceSendOneQuit(t *testing.T) {
	eachJDK(t, 8, func(t *testing.T, j jdk) {
		a := start(t, j.app(t, ""))
		b := open(t, a.Process, a.PID)
		if !Is(a.PID) || a.View.Exists("/tmp/"+a.socketName()) {
			t.Fatal("not seen as a JVM, or attached before it was asked for")
		}
		var group sync.WaitGroup
		for _, s := range []*subject{a, b, a, b, a, b} {
			group.Go(func() {
				if dump, err := s.ThreadDump(patient(t)); !strings.Contains(dump, "com.acme.App.main") {
					t.Errorf("got %q, %v", dump, err)
				}
			})
		}
		group.Wait()
		a.unharmed(t, 1-b.quits.Load())
	})
}

func TestLoadAgent(t *testing.T) {
	eachJDK(t, 8, func(t *testing.T, j jdk) {
		s, ctx := start(t, j.app(t, "")), patient(t)
		longest := strings.Repeat("x", maxArgument-len(j.jar(t)+"="))
		for _, options := range []string{"a=b c", longest} {
			if err := s.LoadAgent(ctx, j.jar(t), options); err != nil {
				t.Fatal(err)
			}
			s.Await(t, "agent got "+options)
		}
		wantError(t, s.LoadAgent(ctx, j.jar(t), longest+"x"), "at most 1024 bytes")
		wantError(t, s.LoadAgent(ctx, j.jar(t), "a\x00b"), "must be text")
		wantError(t, s.LoadAgent(ctx, "/a=b.jar", ""), "with = in it")
		wantError(t, s.LoadAgent(ctx, "/absent.jar", ""), "cannot read the agent's jar")
		wantError(t, s.LoadAgent(ctx, j.jar(t), "fail"), "failed to start")

		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stalled := make(chan error, 1)
		go func() { stalled <- s.LoadAgent(ctx, j.jar(t), "stall") }()
		s.Await(t, "agent got stall")
		cancel()
		if err := <-stalled; !errors.Is(err, context.Canceled) || !errors.Is(err, errNoAnswer) {
			t.Errorf("a cancelled call gave %v", err)
		}
		s.unharmed(t, 1)
	})
}

func TestHandlesUSR2(t *testing.T) {
	eachJDK(t, 8, func(t *testing.T, j jdk) {
		const forged = "-Dx=\nSignal Handlers:\nSIGUSR2: A in libjvm.so,\nSIGQUIT: A in libjvm.so,\nSIGTERM: A in libjvm.so,\n"
		for _, c := range []struct {
			option, does, env string
			want              bool
		}{
			{option: forged},
			{does: "usr2", want: true},
			{does: "SIG_IGN"},
			{does: "SIG_DFL"},
			{option: "-Xrs"},
			{option: "-Xrs", does: "usr2"},
			{env: "_JAVA_SR_SIGNUM=39"},
			{env: "_JAVA_SR_SIGNUM=39", does: "usr2", want: true},
		} {
			t.Run(fmt.Sprintf("%.4s %s %s", c.option, c.does, c.env), func(t *testing.T) {
				cmd := j.java(t, cmp.Or(c.option, "-Dx"), "-jar", "JAR", c.does)
				cmd.Env = append(cmd.Env, cmp.Or(c.env, "X="))
				s := start(t, cmd)
				got, err := s.HandlesUSR2(patient(t))
				if uncaught := c.does == "SIG_IGN" || c.does == "SIG_DFL" || c.env != "" && c.does == ""; j == 8 && !uncaught {
					wantError(t, err, "does not show its signal handlers")
					c.want, err = false, nil
				}
				if got != c.want || err != nil {
					t.Fatalf("got %v, %v", got, err)
				}
				if got {
					s.Signal(t, syscall.SIGUSR2)
					s.Await(t, "drained")
				}
			})
		}
	})
}

// killedAndTidied checks that nothing of an attach is left in tmp, the JVM's /tmp, once the JVM has been killed.
func (s *subject) killedAndTidied(t *testing.T, tmp string) {
	t.Helper()
	s.Tidy()
	s.dumps(t)
	if err := syscall.Kill(s.View.PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	s.Wait(t)
	socket := filepath.Join(tmp, s.socketName())
	if _, err := os.Lstat(socket); err != nil {
		t.Fatal(err)
	}
	s.refuses(t, "has exited")
	s.Tidy()
	if _, err := os.Lstat(socket); err == nil {
		t.Errorf("%s was left behind", socket)
	}
}

func TestRootAttachesToAnotherUser(t *testing.T) {
	proctest.NeedNamespaces(t)
	eachJDK(t, 8, func(t *testing.T, j jdk) {
		cmd := j.app(t, "")
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: proctest.Nobody(t)}
		s := start(t, cmd)
		if err := s.LoadAgent(patient(t), j.jar(t), "root"); err != nil {
			t.Fatal(err)
		}
		s.Await(t, "agent got root")
		s.unharmed(t, 1)
		s.killedAndTidied(t, "/tmp")
		if left, _ := os.ReadDir(cmd.Dir); len(left) > 0 {
			t.Errorf("left in its folder: %v", left)
		}
	})
}

func TestContainer(t *testing.T) {
	proctest.NeedNamespaces(t)
	eachJDK(t, 8, func(t *testing.T, j jdk) {
		unshare, setpriv, user := proctest.Need(t, "unshare"), proctest.Need(t, "setpriv"), proctest.Nobody(t)
		java, tmp := j.java(t).Path, proctest.Dir(t)
		jar, _ := os.ReadFile(j.jar(t))
		write(t, filepath.Join(tmp, "inner.jar"), string(jar))
		write(t, filepath.Join(tmp, "args"), "-jar inner.jar")
		p := ready(t, exec.Command(unshare, "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c",
			`mount --bind "$1" /tmp && cd /tmp && exec "$2" --reuid "$3" --regid "$3" --clear-groups "$4" -jar inner.jar`,
			"sh", tmp, setpriv, fmt.Sprint(user.Uid), java))
		child, _ := procfs.ReadList(p.PID, fmt.Sprintf("task/%d/children", p.PID), nil)
		pid, _ := strconv.Atoi(strings.TrimSpace(string(child)))
		s := open(t, p, pid)
		if s.View.InnerPID != 1 {
			t.Fatalf("the JVM's own PID is %d", s.View.InnerPID)
		}
		if err := s.LoadAgent(patient(t), "/tmp/inner.jar", "inside"); err != nil {
			t.Fatal(err)
		}
		s.Await(t, "agent got inside")
		s.unharmed(t, 1)
		if text, err := readOptionFile(pid, "args"); text != "-jar inner.jar" {
			t.Errorf("its argument file: %q, %v", text, err)
		}
		if got := Main(pid, []string{"java", "@absent"}); got != "inner.jar" {
			t.Errorf("named %q", got)
		}
		s.killedAndTidied(t, tmp)
	})
}

func TestTidyLeavesASocketThatItDidNotCause(t *testing.T) {
	t.Parallel()
	s := start(t, jdk(17).app(t, "-XX:+StartAttachListener"))
	proctest.Eventually(t, "the socket is there", func() bool { return s.View.Exists("/tmp/" + s.socketName()) })
	s.dumps(t)
	s.Signal(t, syscall.SIGKILL)
	s.Wait(t)
	s.Tidy()
	if _, err := os.Lstat("/tmp/" + s.socketName()); err != nil {
		t.Error(err)
	}
}

func TestOutOfTimeLeavesNoTrigger(t *testing.T) {
	t.Parallel()
	s := start(t, jdk(17).app(t, ""))
	ctx, cancel := context.WithCancel(patient(t))
	s.quit = func() error { cancel(); return nil }
	for range 2 {
		if _, err := s.ThreadDump(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
	proctest.Eventually(t, "the trigger is gone", func() bool { return !s.View.Exists(fmt.Sprint("/tmp/.attach_pid", s.PID)) })
	s.quit = func() error { return os.ErrPermission }
	s.refuses(t, "cannot send QUIT: permission denied")
	s.unharmed(t, 0)
}

// BenchmarkThreadDump gives each side a JVM that nothing has attached to yet, and one that has its socket open.
func BenchmarkThreadDump(b *testing.B) {
	const j = jdk(21)
	jstack := func(s *subject) {
		if out, err := exec.Command(filepath.Join(proctest.JDK(b, int(j)), "jstack"), fmt.Sprint(s.PID)).CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
	}
	ours := func(s *subject) { open(b, s.Process, s.PID).dumps(b) }
	var total [2][2]time.Duration
	for b.Loop() {
		for side, dump := range []func(*subject){ours, jstack} {
			s := start(b, j.app(b, ""))
			for round := range 2 {
				began := time.Now()
				dump(s)
				total[side][round] += time.Since(began)
			}
			s.Signal(b, syscall.SIGKILL)
		}
	}
	b.ReportMetric(0, "ns/op")
	for round, name := range []string{"first", "again"} {
		b.ReportMetric(total[0][round].Seconds()*1000/float64(b.N), "ms/"+name)
		b.ReportMetric(total[1][round].Seconds()*1000/float64(b.N), "jstack-ms/"+name)
	}
}
