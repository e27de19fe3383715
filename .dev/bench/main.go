//go:build linux

// Bench times softstop beside its peers, as whole processes, in a process table of its own, and prints a Markdown
// table.
//
//	go run ./.dev/bench [-binary PATH] [-crowd N] [-runs N] [-sh COMMAND] [ROW...]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"softstop.example/softstop/proc/proctest"
)

var (
	binary = flag.String("binary", "", "time the softstop at `PATH`, in place of a release build of this tree")
	crowd  = flag.Int("crowd", 5000, "start `N` other processes")
	runs   = flag.Int("runs", 0, "take each median over `N` runs, in place of the row's own number")
	script = flag.String("sh", "", "then run a shell `COMMAND` among the crowd, with softstop and the fixtures in PATH")
)

type row struct {
	name, group string
	measure     func()
}

func rows() []row {
	return []row{
		{"name", "find", findName}, {"match", "find", findMatch}, {"port", "find", findPort}, {"conns", "find", findBusyPort},
		{"one", "stop", stopOne}, {"ten", "stop", stopTen}, {"thousand", "stop", stopThousand}, {"loops", "stop", stopUnderLoops}, {"app", "stop", stopApp},
		{"answer", "traffic", termAfterAnswer}, {"look", "traffic", lookAtConnections}, {"unused", "traffic", stopIdleServer},
		{"classic", "slow", stopAppByScript}, {"kill", "console", killOnTime},
		{"screen", "console", firstScreen}, {"idle", "slow", idleConsole}, {"latency", "console", latency},
		{"status", "scale", scaleStatus}, {"start", "scale", scaleStart}, {"restart", "scale", scaleRestart},
		{"history", "scale", scaleHistory}, {"dry-run", "scale", scaleDryRun}, {"watch", "scale", scaleWatch},
		{"init", "scale", scaleInit}, {"logs", "scale", scaleLogs}, {"no-file", "scale", scaleRestartWithNoFile}, {"drains", "scale", scaleDrains},
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "usage: go run ./.dev/bench [FLAG...] [ROW or GROUP...]")
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "rows, with their groups:")
	for _, r := range rows() {
		fmt.Fprintf(os.Stderr, "  %-9s %s\n", r.name, r.group)
	}
	fmt.Fprint(os.Stderr, `fixtures for -sh, which print their PIDs when they are ready:
  worker 1000 linger 50     exit 50 ms after TERM
  worker 1000 stubborn      ignore TERM
  worker 200 report 100 1   report every 100 ms, and never end their drain
  needle 1 serve 8080       listens
  client 1 dial 8080 10000  holds connections
`)
}

func chosen() (list []row) {
	for _, word := range flag.Args() {
		if !slices.ContainsFunc(rows(), func(r row) bool { return word == r.name || word == r.group }) {
			fail("no row is called %q; see -help", word)
		}
	}
	for _, r := range rows() {
		if flag.NArg() == 0 && *script == "" || slices.Contains(flag.Args(), r.name) || slices.Contains(flag.Args(), r.group) {
			list = append(list, r)
		}
	}
	return list
}

func main() {
	if filepath.Base(os.Args[0]) == appName && len(os.Args) > 1 {
		runResponder()
		return
	}
	if filepath.Base(os.Args[0]) == appName {
		runApp()
		return
	}
	flag.Usage = usage
	flag.Parse()
	list := chosen()
	if os.Getenv(dirVariable) == "" {
		os.Exit(prepareAndRun())
	}
	check(proctest.Isolate())
	here := must(os.Getwd())
	check(os.Chdir(os.Getenv(dirVariable)))
	if slices.ContainsFunc(list, func(r row) bool { return r.name == "one" }) {
		oneAlone, _ = timeOne()
	}
	start("bystander", *crowd, "idle")
	if len(list) > 0 {
		load, _ := os.ReadFile("/proc/loadavg")
		fmt.Printf("Among %d other processes, on %d cores, with a load of %s at the start.\n\n", *crowd, runtime.NumCPU(), strings.Fields(string(load))[0])
		fmt.Println("| row | work | softstop | compared with | its figure | ratio | target | holds |\n|---|---|--:|---|--:|--:|---|---|")
	}
	for _, r := range list {
		current = r.name
		r.measure()
	}
	if *script != "" {
		check(os.Chdir(here))
		os.Exit(foreground(exec.Command("sh", "-c", *script)))
	}
}

func foreground(cmd *exec.Cmd) int {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		check(err)
	}
	return cmd.ProcessState.ExitCode()
}

// fail ends the benchmark, and with it every process that it has started.
func fail(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "bench: "+format+"\n", args...)
	os.Exit(1)
}

func check(err error) {
	if err != nil {
		fail("%v", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
