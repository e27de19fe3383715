package jvm

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/proc/procfs"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// endedByTERM requires that it was TERM that ended the JVM, and that it printed no threads.
func (a *app) endedByTERM() {
	a.t.Helper()
	if status := a.Wait(a.t); status.ExitStatus() != 143 && status.Signal() != syscall.SIGTERM || strings.Contains(a.Output(), "Full thread dump") {
		a.t.Errorf("it ended with status %#x", status)
	}
}

func TestJVMThatRefusesTheAgentIsStoppedWithANote(t *testing.T) {
	t.Parallel()
	for option, note := range map[string]string{
		"-XX:+DisableAttachMechanism":    "was started with -XX:+DisableAttachMechanism",
		"-XX:-EnableDynamicAgentLoading": "was started with -XX:-EnableDynamicAgentLoading",
	} {
		parallel(t, option, func(t *testing.T) {
			a := start(t, javatest.With(javatest.Plain(t, 21, "hangs"), option)).open("go")
			holds(t, notes(a.stop(event.Stopped, "TERM")), "cannot attach", note)
			holds(t, a.Output(), "flushing")
			a.endedByTERM()
		})
	}
}

func TestRuntimeWithoutInstrument(t *testing.T) {
	t.Parallel()
	home := filepath.Join(proctest.Dir(t), "runtime")
	jlink := exec.Command(proctest.JDK(t, 21)+"/jlink", "-J-XX:TieredStopAtLevel=1", "--add-modules=java.logging", "--output", home)
	if out, err := jlink.CombinedOutput(); err != nil {
		proctest.Missing(t, "a jlink that works: "+string(out))
	}
	cmd := javatest.Plain(t, 21, "hangs")
	cmd.Path = home + "/bin/java"
	a := start(t, cmd).open("go")
	holds(t, notes(a.stop(event.Stopped, "TERM")), "cannot attach", "has no java.instrument module")
	holds(t, a.Output(), "flushing")
	a.endedByTERM()
}

func TestReducedSignals(t *testing.T) {
	t.Parallel()
	for option, outcome := range map[string]event.Outcome{"-XX:-DisableAttachMechanism": event.Incomplete, "-XX:+DisableAttachMechanism": event.Stopped} {
		parallel(t, option, func(t *testing.T) {
			a := start(t, javatest.With(javatest.Plain(t, 17, "hangs"), "-Xrs", option))
			// No JVM catches TERM in its first moments, so the plan says nothing of one that young.
			proctest.Eventually(t, "the plan warns", func() bool {
				return strings.Contains(e2e.Run(t, 0, "stop", "--dry-run", a.pid).Stdout(), "TERM will run no shutdown hooks")
			})
			c := a.stop(outcome, "TERM")
			if a.endedByTERM(); outcome == event.Incomplete {
				c.Says("hook flush never ran")
			}
		})
	}
}

func TestJustLaunchedJVM(t *testing.T) {
	onJDKs(t, func(t *testing.T, jdk int) {
		a := launch(t, javatest.Plain(t, jdk, "nothing"))
		a.stop(event.Stopped, "TERM")
		a.endedByTERM()
	}, 8, 25)
}

func TestSuspendedJVM(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Plain(t, 17, "hangs")).open("go")
	a.Signal(t, syscall.SIGSTOP)
	proctest.Eventually(t, "it is suspended", func() bool { stat, _ := procfs.ReadStat(a.PID); return stat.State == 'T' })
	holds(t, notes(a.stop(event.Stopped, "TERM")), "cannot attach", "suspended")
	holds(t, a.Output(), "flushing")
	a.endedByTERM()
}

func TestProgramThatIsOnlyCalledJava(t *testing.T) {
	t.Parallel()
	java := filepath.Join(proctest.Dir(t), "java")
	proctest.Must(t, exec.Command("cp", proctest.Need(t, "sleep"), java).Run())
	a := launch(t, exec.Command(java, "600"))
	a.stop(event.Stopped, "TERM")
	proctest.Equal(t, "the signal that ended it", a.Wait(t).Signal(), syscall.SIGTERM)
}

// It is not parallel, so that all the user's files are this JVM's.
func TestRootStopsAnotherUsersJVMAndLeavesNoFile(t *testing.T) {
	nobody := proctest.Nobody(t)
	for jdk, outcome := range map[int]event.Outcome{8: event.Stopped, 17: event.Killed} {
		cmd := javatest.With(javatest.Plain(t, jdk, "hangs"), "-XX:-UsePerfData")
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: nobody}
		a := start(t, cmd)
		before := files(t, nobody.Uid, cmd.Dir)
		var c *e2e.Call
		if outcome == event.Killed {
			c = a.stop(outcome, "TERM KILL", "--term-timeout=1s")
			holds(t, evidence(t, c.Ends("", outcome)), "Full thread dump")
		} else {
			c = a.begin("stop").AwaitStdout("Gate.await")
			a.open("go")
			ends(t, c, outcome, "TERM")
			proctest.Must(t, os.Remove(cmd.Dir+"/go"))
		}
		holds(t, reported(c), "hook flush")
		proctest.Equal(t, "the files", files(t, nobody.Uid, cmd.Dir), before)
	}
}

// files lists what a user owns in /tmp, the hidden files at its top, and all that is in a folder.
func files(t *testing.T, uid uint32, dir string) (list string) {
	t.Helper()
	proctest.NeedNamespaces(t)
	proctest.Must(t, filepath.Walk("/tmp", func(path string, info fs.FileInfo, err error) error {
		if err == nil && (info.Sys().(*syscall.Stat_t).Uid == uid || strings.HasPrefix(path, "/tmp/.") || strings.HasPrefix(path, dir)) {
			list += path + "\n"
		}
		return err
	}))
	return list
}
