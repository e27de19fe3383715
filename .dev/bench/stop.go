//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/graceful"
)

const (
	// lingerMS is how long a worker takes to exit after TERM.
	lingerMS = 50
	daemon   = "start-stop-daemon"
	// daemonStop has the same stages and timeouts as softstop's default.
	daemonStop = daemon + " --stop --retry TERM/10/KILL/5"
)

// added starts workers and times the command that stops them. The time added is the command's whole life, less the
// 50 ms of each worker that has to wait for the one before it.
func added(workers, inOrder int, command func(group) string, listensOn ...int) func() sample {
	return func() sample {
		pids := start("worker", workers, "linger", append([]int{lingerMS}, listensOn...)...)
		line := command(pids)
		s := timed("", strings.Fields(line)...)
		pids.gone()
		s.took -= time.Duration(inOrder) * lingerMS * time.Millisecond
		if s.took < 0 {
			fail("%s did not wait for the workers", line)
		}
		return s
	}
}

// oneAlone is taken before the crowd is started.
var oneAlone sample

func timeOne(listensOn ...int) (ours, theirs sample) {
	return compare(15,
		added(1, 1, func(g group) string { return "softstop stop " + g.words()[0] }, listensOn...),
		added(1, 1, func(g group) string { return daemonStop + " --pid " + g.words()[0] }, listensOn...))
}

func stopOne() {
	ours, theirs := timeOne()
	beats("time added to stopping one PID that takes 50 ms", ours.took, daemon, theirs.took, 2)
	line{"the same", ms(ours.took), "softstop with no crowd", ms(oneAlone.took), times(oneAlone.took, ours.took),
		"within 1 ms", ours.took <= oneAlone.took+time.Millisecond}.print()
	ours, theirs = timeOne(port)
	beats("the same for a server, with its drain from outside", ours.took, daemon, theirs.took, 2)
}

func write(path, text string) { check(os.WriteFile(path, []byte(text), 0o644)) }

func stopTen() {
	const count = 10
	file, script := "services:\n", "set -e\n"
	for i := range count {
		file += fmt.Sprintf("  s%d:\n    pidfile: /tmp/s%d.pid\n", i, i)
		if i+1 < count {
			file += fmt.Sprintf("    depends_on: [s%d]\n", i+1)
		}
		script += fmt.Sprintf("%s --pidfile /tmp/s%d.pid\n", daemonStop, i)
	}
	write("ten.yaml", file)
	write("ten.sh", script)
	by := func(command string) func() sample {
		return added(count, count, func(g group) string {
			for i, pid := range g.words() {
				write(fmt.Sprintf("/tmp/s%d.pid", i), pid+"\n")
			}
			return command
		})
	}
	ours, theirs := compare(5, by("softstop stop --stack -c ten.yaml"), by("sh ten.sh"))
	beats("time added to ten such stops in order, from pidfiles", ours.took, daemon, theirs.took, 5)
}

func stopThousand() {
	ours, theirs := compare(5,
		added(1000, 1, func(group) string { return "softstop stop --all worker" }),
		added(1000, 1, func(group) string { return daemonStop + " --exec " + must(exec.LookPath("worker")) }))
	beats("time added to 1,000 such stops at once", ours.took, daemon, theirs.took, 1.25)
	fits(daemon, ours, theirs, 60)
}

// stopUnderLoops stops 1,000 workers that one script has started from a loop, which would not start them again.
func stopUnderLoops() {
	under := func(loop string) func() sample {
		return func() sample {
			script := exec.Command("sh", "-c", loop+" worker 0 linger 50 & done; wait")
			ready := bufio.NewScanner(must(script.StdoutPipe()))
			check(script.Start())
			for range 1000 {
				ready.Scan()
			}
			defer func() { check(script.Wait()) }()
			return timed("1000 stopped", "softstop", "stop", "--all", "worker")
		}
	}
	while, each := compare(3, under("i=0; while [ $i -lt 1000 ]; do i=$((i+1));"), under("for i in $(seq 1000); do"))
	line{"stopping 1,000 that a script's `while` has started", ms(while.took), "its `for`", ms(each.took), times(each.took, while.took),
		"within a fifth", while.took <= each.took*6/5}.print()
}

const (
	appName  = "orders"
	appDrain = 300 * time.Millisecond
)

func runApp() {
	app := graceful.New(appName, graceful.Logger(slog.New(slog.DiscardHandler)))
	check(app.Pool("workers", 1).Submit(context.Background(), func(context.Context) {
		<-app.Draining()
		time.Sleep(appDrain)
	}))
	fmt.Println("ready")
	check(app.Wait())
}

// timeApp times a command that is given the app's PID as its last argument.
func timeApp(command ...string) time.Duration {
	app := exec.Command(appName)
	out := must(app.StdoutPipe())
	check(app.Start())
	must(bufio.NewReader(out).ReadString('\n'))
	exit := make(chan error)
	go func() { exit <- app.Wait() }()
	s := timed("", append(command, strconv.Itoa(app.Process.Pid))...)
	check(<-exit)
	return s.took
}

func stopApp() {
	var took []time.Duration
	for range runsOr(7) {
		took = append(took, timeApp("softstop", "stop"))
	}
	under("stopping an instrumented app whose drain takes 300 ms", percentile(took, 50), 320*time.Millisecond)
}

func stopAppByScript() {
	// This is the script at its best: it cuts its second wait short.
	const classic = `kill -USR2 $0; sleep 10; kill -TERM $0
for i in $(seq 100); do kill -0 $0 || exit 0; sleep 0.1; done; kill -KILL $0`
	ours, theirs := timeApp("softstop", "stop"), timeApp("sh", "-c", classic)
	line{"the same, once", ms(ours), "USR2, sleep 10, TERM", ms(theirs), times(theirs, ours), "the script takes over 10 s", theirs > 10*time.Second}.print()
}
