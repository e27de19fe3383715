package signals

import (
	"os/exec"
	"path/filepath"
	"testing"

	"softstop.example/softstop/proc/proctest"
)

// tools is where .ci/install/runners.sh puts the programs.
const tools = "/opt/softstop-ci/runners/"

// A plain kill of yarn or pnpm leaves the worker running, and one of nodemon ends it in its save.
func TestAWorkerFinishesUnderItsRunner(t *testing.T) {
	t.Parallel()
	const worker = "actor worker w 'actor job j'"
	for name, command := range map[string]string{
		"yarn":    "$0 --offline start",
		"pnpm":    "$0 start",
		"nodemon": `$0 --no-update-notifier --exec "` + worker + `"`,
		"uv":      "$0 run --offline --no-project --python /usr/bin/python3 " + worker,
	} {
		for where, form := range map[string]string{"selected": "exec ", "under a script": ""} {
			t.Run(name+" "+where, func(t *testing.T) {
				t.Parallel()
				runner := proctest.Need(t, tools+"bin/"+name)
				s := newScene(t).write("package.json", `{"license": "MIT", "scripts": {"start": "`+worker+`"}}`)
				s.write("run.sh", form+runner+command[len("$0"):]+"\ntrue\n")
				wantNoExtension(t, s.stop(s.start("sh run.sh", 2)))
				s.wantDone("j w")
			})
		}
	}
}

func TestADaemonStopsUnderJsvc(t *testing.T) {
	t.Parallel()
	jsvc, jdk, s := proctest.Need(t, "jsvc"), proctest.JDK(t, 17), newScene(t)
	proctest.Must(t, exec.Command(filepath.Join(jdk, "javac"), "-d", s.dir, "testdata/Daemon.java").Run())
	controller := s.start(jsvc+" -nodetach -cwd "+s.dir+" -java-home "+filepath.Dir(jdk)+" -pidfile pid -cp /usr/share/java/commons-daemon.jar:. Daemon", 1)
	s.stop(controller)
	s.wantDone("d")
	proctest.Equal(t, "the controller's exit", controller.Wait(t).Signaled(), false)
}
