//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// scale times a job at a usual size and at ten times that. prepare returns one run, and what tidies up after the last.
func scale(work string, usual int, prepare func(size int) (run func() sample, tidy func())) {
	median := func(size int) time.Duration {
		run, tidy := prepare(size)
		defer tidy()
		var took []time.Duration
		for range runsOr(3) {
			took = append(took, run().took)
		}
		return percentile(took, 50)
	}
	small, large := median(usual), median(10*usual)
	line{fmt.Sprintf(work, 10*usual), ms(large), fmt.Sprintf("softstop with %d", usual), ms(small), times(large, small),
		"10× or less", large <= 10*small}.print()
}

func softstop(text string, args ...string) func() sample {
	return func() sample { return timed(text, append([]string{"softstop"}, args...)...) }
}

// stack writes a file of servers that are found in each of the three ways, and returns a command on all of them.
func stack(size int) func(verb string) func() sample {
	file := "services:\n"
	for i := range size {
		at := port + i
		selector := []string{"port: %d", "pidfile: /tmp/%d.pid", "match: 'serve %d$'"}[i%3]
		file += fmt.Sprintf("  s%d:\n    "+selector+"\n    start: echo $$ >/tmp/%d.pid; exec needle 0 serve %d\n    ready: {port: %d}\n    log: /dev/null\n", i, at, at, at, at)
	}
	write("stack.yaml", file)
	return func(verb string) func() sample {
		return softstop(fmt.Sprint("s", size-1), verb, "--stack", "-c", "stack.yaml")
	}
}

func onRunningStack(verb string) func(int) (func() sample, func()) {
	return func(size int) (func() sample, func()) {
		all := stack(size)
		all("start")()
		return all(verb), func() { all("stop")() }
	}
}

func scaleStatus() { scale("`status` of %d services", 10, onRunningStack("status")) }

func scaleRestart() { scale("`restart` of %d services", 10, onRunningStack("restart")) }

func scaleStart() {
	scale("`start` of %d services", 10, func(size int) (func() sample, func()) {
		all := stack(size)
		return func() sample {
			defer all("stop")()
			return all("start")()
		}, func() {}
	})
}

func scaleDryRun() {
	scale("`stop --dry-run` of %d targets", 100, func(size int) (func() sample, func()) {
		return softstop("worker", "stop", "--dry-run", "--all", "worker"), start("worker", size, "idle").end
	})
	scale("`stop --dry-run` of %d services", 10, func(size int) (func() sample, func()) {
		_, tidy := onRunningStack("stop")(size)
		return softstop("s0", "stop", "--dry-run", "--stack", "-c", "stack.yaml"), tidy
	})
}

// record leaves a history of one stop of some workers, and returns its file.
func record(workers int) string {
	dir := filepath.Join(os.Getenv("XDG_STATE_HOME"), "softstop")
	check(os.RemoveAll(dir))
	pids := start("worker", workers, "idle")
	softstop("", "stop", "--all", "worker")()
	pids.gone()
	return must(filepath.Glob(dir + "/*.jsonl"))[0]
}

func scaleHistory() {
	scale("`history` with %d records", 300, func(size int) (func() sample, func()) {
		path := record(3)
		text := string(must(os.ReadFile(path)))
		for i := range size - 1 {
			write(fmt.Sprintf("%s/20000101-000000-%06d.jsonl", filepath.Dir(path), i), text)
		}
		return softstop("20000101", "history"), func() { check(os.RemoveAll(filepath.Dir(path))) }
	})
	scale("`history last` of %d targets", 100, func(size int) (func() sample, func()) {
		record(size)
		return softstop("stopped", "history", "last"), func() {}
	})
}

func scaleWatch() {
	scale("`watch` of %d targets that get TERM once it has its plan", 100, func(size int) (func() sample, func()) {
		return func() sample {
			pids := start("worker", size, "idle")
			defer pids.gone()
			cmd := exec.Command("softstop", "watch", "--json", "--all", "worker")
			cmd.Stderr = os.Stderr
			events := bufio.NewReader(must(cmd.StdoutPipe()))
			began := time.Now()
			check(cmd.Start())
			must(events.ReadString('\n'))
			pids.signal(syscall.SIGTERM)
			rest := string(must(io.ReadAll(events)))
			check(cmd.Wait())
			took := time.Since(began)
			if n := strings.Count(rest, `"event":"result"`); n != size {
				fail("watch has results for %d of %d", n, size)
			}
			return sample{took: took}
		}, func() {}
	})
}

// servers starts that many, each on a port of its own.
func servers(size int) (all group) {
	for i := range size {
		all = append(all, start("needle", 1, "serve", port+i)...)
	}
	return all
}

func scaleInit() {
	scale("`init` of %d services", 10, func(size int) (func() sample, func()) {
		return softstop("services:", "init", "--dry-run"), servers(size).end
	})
}

func scaleLogs() {
	scale("`logs` of a file of %d lines", 100_000, func(size int) (func() sample, func()) {
		write("app.log", strings.Repeat("12:04:11 INFO order 88213 accepted\n", size))
		write("logs.yaml", fmt.Sprintf("services: {app: {port: %d, log: app.log}}", port))
		return softstop("accepted", "logs", "-c", "logs.yaml", "app"), servers(1).end
	})
}

func scaleRestartWithNoFile() {
	scale("`restart` of %d servers with no file", 10, func(size int) (func() sample, func()) {
		for i := range size {
			check(exec.Command("sh", "-c", fmt.Sprintf("setsid needle 0 serve %d >/dev/null 2>&1 &", port+i)).Run())
		}
		time.Sleep(time.Second)
		return softstop("started", "restart", "--all", "needle"), func() { softstop("", "stop", "--all", "needle")() }
	})
}

func scaleDrains() {
	scale("`stop` of %d servers, each with 10 new clients", 10, func(size int) (func() sample, func()) {
		return func() sample {
			defer servers(size).gone()
			for i := range size {
				defer start("client", 1, "dial", port+i, 10).end()
			}
			return softstop("stopped", "stop", "--all", "needle")()
		}, func() {}
	})
	scale("`stop` of %d idle JVMs", 1, func(size int) (func() sample, func()) {
		write("Idle.java", `class Idle { public static void main(String[] a) throws Exception { System.out.println(); Thread.sleep(600000); } }`)
		check(exec.Command("javac", "Idle.java").Run())
		return func() sample {
			for range size {
				jvm := exec.Command("java", "-Xmx64m", "Idle")
				ready := bufio.NewScanner(must(jvm.StdoutPipe()))
				check(jvm.Start())
				ready.Scan()
				go func() { _ = jvm.Wait() }()
			}
			return softstop("stopped", "stop", "--all", "Idle")()
		}, func() {}
	})
}
