package operate

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/local"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestLogsPrintsHarmlessText(t *testing.T) {
	one := python(t, "one.py", `print("first\n\033[31mred\033[0m \033]0;title\007")`+"\n"+server)
	python(t, "two.py", server)
	proctest.Equal(t, "one log", e2e.Run(t, 0, "logs", "-n", "2", pid(one)).Stdout(), `red \x1b]0;title\x07`+"\nready\n")
	proctest.Equal(t, "two logs", e2e.Run(t, 0, "logs", "-n1", "one.py", "two.py").Stdout(), "one.py | ready\ntwo.py | ready\n")
	e2e.Run(t, 0, "logs", "--json", "one.py").Says(`"target":"one.py"`, `"line":"first"`, `\u001b]0`)
}

func TestLogsFollowsAServiceThroughARotationAndARestart(t *testing.T) {
	proctest.Need(t, "/usr/bin/python3")
	dir := proctest.Dir(t)
	write(t, dir+"/shop.py", `import signal, sys
def leave(*_):
    print("leaving")
    sys.exit()
signal.signal(signal.SIGTERM, leave)
`+server)
	tcp := port(t)
	file := write(t, dir+"/softstop.yaml", "services:\n  shop: {port: "+tcp+", start: /usr/bin/python3 shop.py "+tcp+"}\n")
	t.Cleanup(func() { _ = e2e.Command(t, "kill", "-c", file, "shop").Run() })
	e2e.Run(t, 1, "logs", "-c", file, "shop").Says("has no log")
	e2e.Run(t, 0, "start", "-c", file, "shop")

	follow := e2e.Start(t, e2e.Command(t, "logs", "-f", "-c", file, "shop")).AwaitStdout("ready\n")
	proctest.Must(t, os.Rename(dir+"/shop.out", dir+"/shop.out.1"))
	e2e.Run(t, 0, "restart", "-c", file, "shop")
	follow.AwaitStdout("ready\nleaving\nready\n")

	e2e.Run(t, 0, "stop", "-c", file, "shop")
	proctest.Equal(t, "the log of a stopped service", e2e.Run(t, 0, "logs", "-c", file, "shop").Stdout(), "ready\nleaving\n")
}

func TestALogOutlivesItsProcess(t *testing.T) {
	host := local.New(nil)
	p := proctest.Start(t, exec.Command("sh", "-c", "trap 'echo bye; exit' TERM; echo ready; while :; do sleep 0.02; done"))
	p.Await(t, "ready")
	found, err := host.Find(t.Context(), orchestrate.Selection{Words: []string{pid(p)}}, false)
	proctest.Must(t, err)
	first, err := host.Log(t.Context(), found[0].Ref, orchestrate.LogQuery{Lines: 5})
	proctest.Must(t, err)
	p.Signal(t, syscall.SIGTERM)
	p.Wait(t)
	for query, want := range map[orchestrate.LogQuery]string{{After: first.Next}: "bye", {Lines: 5}: "ready bye"} {
		log, err := host.Log(t.Context(), found[0].Ref, query)
		proctest.Must(t, err)
		proctest.Equal(t, "the lines", strings.Join(log.Lines, " "), want)
	}
	found[0].Stamp++
	if _, err := host.Log(t.Context(), found[0].Ref, orchestrate.LogQuery{}); !fault.IsNoMatch(err) {
		t.Errorf("another process of that PID gave %v", err)
	}
}

func TestTheLogsOfASupervisordProgram(t *testing.T) {
	dir := proctest.Dir(t)
	write(t, dir+"/server.py", "import os; print(os.environ['SUPERVISOR_PROCESS_NAME'])\n"+server)
	conf := "[supervisord]\nnodaemon=true\nlogfile=" + dir + "/own.log\npidfile=" + dir + "/pid\nchildlogdir=" + dir + "\n"
	for _, name := range []string{"web", "web2"} {
		conf += "[program:" + name + "]\ncommand=/usr/bin/python3 " + dir + "/server.py\n"
	}
	daemon := proctest.Start(t, exec.Command(proctest.Need(t, "supervisord"), "-c", write(t, dir+"/conf", conf)))
	t.Cleanup(func() {
		daemon.Signal(t, syscall.SIGTERM)
		daemon.Wait(t)
	})
	for _, name := range []string{"web", "web2"} {
		proctest.Eventually(t, name+" has its own log", func() bool {
			out, _ := e2e.Command(t, "logs", name).Output()
			return string(out) == name+"\nready\n"
		})
	}
}

func TestRedisKeepsNoLogOpen(t *testing.T) {
	dir, ports := proctest.Dir(t), []string{port(t), port(t)}
	for _, at := range ports {
		script := `exec "$0" --bind 127.0.0.1 --port $1 --dir . --logfile $1.log >/dev/null 2>&1`
		cmd := exec.Command("sh", "-c", script, proctest.Need(t, "redis-server"), at)
		cmd.Dir = dir
		proctest.Start(t, cmd)
		proctest.Eventually(t, "redis is ready", func() bool {
			text, _ := os.ReadFile(dir + "/" + at + ".log")
			return strings.Contains(string(text), "Ready to accept")
		})
	}
	for _, at := range ports {
		e2e.Run(t, 0, "logs", "redis:"+at).Says("Ready to accept", "/"+at+".log")
	}
}
