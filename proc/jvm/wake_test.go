package jvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/proc/procfs"
	"softstop.example/softstop/proc/proctest"
)

func TestDisabledAttachGetsNoQuit(t *testing.T) {
	const off, blind = "-XX:+DisableAttachMechanism", "-XX:-UsePerfData "
	eachJDK(t, 8, func(t *testing.T, j jdk) {
		for _, c := range []struct {
			options, env, file string
			since              jdk
		}{
			{options: off},
			{options: "-Xrs " + off},
			{options: blind + off},
			{options: blind + "-Xrs " + off},
			{options: "-XX:+PerfDisableSharedMem", env: "JAVA_TOOL_OPTIONS=-Da='b c' " + off},
			{options: blind + "-XX:-DisableAttachMechanism", env: "_JAVA_OPTIONS=" + off},
			{options: blind + "-XX:Flags=file", file: "# hardened\r\n+DisableAttachMechanism\r\n"},
			{options: blind + "-XX:VMOptionsFile=file", file: off, since: 11},
			{options: blind, env: "JDK_JAVA_OPTIONS=@file", file: `"` + off + `"`, since: 11},
		} {
			if j < c.since {
				continue
			}
			t.Run(c.options+" "+c.env, func(t *testing.T) {
				cmd := j.app(t, c.options)
				cmd.Env = append(cmd.Env, cmp.Or(c.env, "X="))
				write(t, filepath.Join(cmd.Dir, "file"), c.file)
				s := start(t, cmd)
				s.refuses(t, "was started with "+off)
				if c.file != "" {
					os.Remove(filepath.Join(cmd.Dir, "file"))
					s.refuses(t, "options may disable attach")
				}
				s.unharmed(t, 0)
			})
		}
	})
}

func TestOptionsThatOnlyLookDisabled(t *testing.T) {
	eachJDK(t, 8, func(t *testing.T, j jdk) {
		cmd := j.app(t, "-XX:-UsePerfData -XX:-DisableAttachMechanism", "-XX:+DisableAttachMechanism")
		cmd.Env = append(cmd.Env, "JAVA_TOOL_OPTIONS=-XX:+DisableAttachMechanism")
		s := start(t, cmd)
		s.dumps(t)
		s.unharmed(t, 1)
	})
}

func TestReducedSignalsGetNoQuit(t *testing.T) {
	eachJDK(t, 8, func(t *testing.T, j jdk) {
		s := start(t, j.app(t, "-Xrs"))
		s.dumps(t)
		os.Remove(s.socket())
		s.refuses(t, "does not catch QUIT")
		s.unharmed(t, 0)
	})
}

func TestRemovedSocket(t *testing.T) {
	eachJDK(t, 8, func(t *testing.T, j jdk) {
		s := start(t, j.app(t, ""))
		s.dumps(t)
		os.Remove(s.socket())
		if j == 8 {
			s.refuses(t, "was removed")
			s.unharmed(t, 1)
			return
		}
		s.dumps(t)
		s.unharmed(t, 2)
	})
}

func TestJustLaunched(t *testing.T) {
	eachJDK(t, 8, func(t *testing.T, j jdk) {
		for options, quits := range map[string]int32{"": 1, "-XX:-UsePerfData": 1, "-Xrs": 0, "-Xrs -XX:+DisableAttachMechanism": 0} {
			p := proctest.Start(t, j.app(t, options))
			for p.Running() {
				if _, err := Open(p.PID, nil); err == nil {
					break
				}
			}
			s := open(t, p, p.PID)
			if err := s.LoadAgent(patient(t), j.jar(t), "early"); strings.Contains(options, "Disable") {
				wantError(t, err, "DisableAttachMechanism")
			} else if err != nil {
				t.Fatalf("%q: %v", options, err)
			}
			s.Await(t, "ready")
			s.unharmed(t, quits)
		}
	})
}

func TestSuspended(t *testing.T) {
	eachJDK(t, 8, func(t *testing.T, j jdk) {
		s := start(t, j.app(t, ""))
		for quits := range int32(2) {
			s.Signal(t, syscall.SIGSTOP)
			proctest.Eventually(t, "it is suspended", func() bool { stat, _ := procfs.ReadStat(s.PID); return stat.State == 'T' })
			wantError(t, s.LoadAgent(patient(t), j.jar(t), ""), "is suspended")
			s.Signal(t, syscall.SIGCONT)
			s.unharmed(t, quits)
			s.dumps(t)
		}
		if strings.Contains(s.Output(), "agent got") {
			t.Error("it acted on a request that had failed")
		}
	})
}

func TestDynamicAgentsDisabled(t *testing.T) {
	eachJDK(t, 11, func(t *testing.T, j jdk) {
		s := start(t, j.app(t, "-XX:-EnableDynamicAgentLoading"))
		wantError(t, s.LoadAgent(patient(t), j.jar(t), ""), "was started with -XX:-EnableDynamicAgentLoading")
		s.dumps(t)
		s.unharmed(t, 1)
	})
}

func TestLinkedRuntimeWithoutInstrument(t *testing.T) {
	t.Parallel()
	const j = jdk(21)
	home := filepath.Join(proctest.Dir(t), "runtime")
	jlink := exec.Command(filepath.Join(proctest.JDK(t, int(j)), "jlink"), "-J-XX:TieredStopAtLevel=1", "--add-modules", "java.base", "--output", home)
	if out, err := jlink.CombinedOutput(); err != nil {
		proctest.Missing(t, fmt.Sprintf("a jlink that works (%s)", out))
	}
	cmd := j.app(t, "")
	cmd.Path = filepath.Join(home, "bin", "java")
	s := start(t, cmd)
	wantError(t, s.LoadAgent(patient(t), j.jar(t), ""), "has no java.instrument module")

	// An upgrade leaves a running JVM with files that are deleted.
	os.RemoveAll(home)
	os.Remove(s.socket())
	if !Is(s.PID) {
		t.Error("no longer seen as a JVM")
	}
	s.dumps(t)
	s.unharmed(t, 2)
}

func TestProgramCalledJava(t *testing.T) {
	t.Parallel()
	sh, _ := os.ReadFile(proctest.Need(t, "sh"))
	java := filepath.Join(proctest.Dir(t), "java")
	if err := os.WriteFile(java, sh, 0o755); err != nil {
		t.Fatal(err)
	}
	// A child that another test forks may hold the new file open for a moment, and then it cannot be run.
	proctest.Eventually(t, "the copy runs", func() bool { return exec.Command(java, "-c", ":").Run() == nil })
	p := ready(t, exec.Command(java, "-c", "trap exit QUIT; echo ready; sleep 60; :"))
	if _, err := Open(p.PID, nil); !errors.Is(err, errNotHotSpot) || Is(p.PID) {
		t.Errorf("got %v, and Is says %v", err, Is(p.PID))
	}
}

func TestEmbeddedJVMGetsNoQuit(t *testing.T) {
	t.Parallel()
	python, libjvm := proctest.Need(t, "/usr/bin/python3"), filepath.Join(proctest.JDK(t, 17), "../lib/server/libjvm.so")
	s := start(t, exec.Command(python, "testdata/embed.py", libjvm))
	if name := Main(s.PID, []string{python, "testdata/embed.py"}); !Is(s.PID) || name != "" {
		t.Errorf("Is says %v, and it is named %q", Is(s.PID), name)
	}
	s.refuses(t, "embedded in a program")
	s.unharmed(t, 0)

	s = start(t, exec.Command(python, "testdata/embed.py", libjvm, "-XX:+StartAttachListener"))
	proctest.Eventually(t, "the socket is there", func() bool { return s.View.Exists("/tmp/" + s.socketName()) })
	s.dumps(t)
	s.unharmed(t, 0)

	s = start(t, exec.Command(python, "-c", "import ctypes,sys,time; ctypes.CDLL(sys.argv[1]); print('ready',flush=True); time.sleep(60)", libjvm))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := s.ThreadDump(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a library that was only loaded gave %v", err)
	}
	s.unharmed(t, 0)
}

func TestFilesInTheWay(t *testing.T) {
	t.Parallel()
	s := start(t, jdk(17).app(t, ""))
	socket, trigger := "/tmp/"+s.socketName(), fmt.Sprint("/tmp/.attach_pid", s.PID)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		t.Fatal(err)
	}
	s.refuses(t, "belongs to another process")
	listener.Close()
	write(t, socket, "")
	s.refuses(t, "does not answer")
	os.Remove(socket)

	aim := filepath.Join(proctest.Dir(t), "aim")
	if err := os.Symlink(aim, trigger); err != nil {
		t.Fatal(err)
	}
	s.refuses(t, "cannot create")
	if _, err := os.Stat(aim); err == nil {
		t.Error("a link was followed")
	}
	os.Remove(trigger)
	s.unharmed(t, 0)

	write(t, trigger, "left by a jcmd that was killed")
	s.dumps(t)
	s.unharmed(t, 1)
}

func TestImage(t *testing.T) {
	const line = "7f0000000000-7f0000001000 %s 00000000 fe:00 12     %s\n"
	of := func(mode string, files ...string) image {
		var maps []byte
		for _, file := range files {
			maps = fmt.Appendf(maps, line, mode, file)
		}
		return parseImage(maps)
	}
	if of("r-xp", "/j9/lib/server/libjvm.so", "/j9/lib/default/libj9vm29.so").hotSpot() {
		t.Error("OpenJ9 was taken for HotSpot")
	}
	if old := of("r-xp", "/my jdk/jre/lib/amd64/server/libjvm.so;5f3a (deleted)"); !old.hotSpot() || !old.java8() {
		t.Errorf("an upgraded Java 8: %+v", old)
	}
	if got := of("r--s", "/tmp/hsperfdata_app/7").perfData + of("rw-s", "/tmp/hsperfdata_app/7 (deleted)").perfData; got != "" {
		t.Errorf("took %q for its own counters", got)
	}
}
