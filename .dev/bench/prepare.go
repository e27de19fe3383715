//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"softstop.example/softstop/ui/e2e"
)

const dirVariable = "SOFTSTOP_BENCH_DIR"

// prepareAndRun does what needs the network, and then runs the benchmark again to isolate itself.
func prepareAndRun() int {
	// The history belongs on a real disk, and the isolated /tmp is memory.
	dir := must(os.MkdirTemp("/var/tmp", "softstop-bench-"))
	defer os.RemoveAll(dir)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT)
	bin := filepath.Join(dir, "bin")
	os.Setenv("PATH", bin+":"+os.Getenv("PATH")+":/usr/sbin:/sbin")

	self := must(os.Executable())
	steps := append(installs(),
		[]string{"mkdir", bin},
		[]string{"cc", "-O2", "-o", bin + "/fixture", ".dev/bench/testdata/fixture.c"},
		[]string{"cp", self, bin + "/" + appName},
	)
	// Each is a file of its own, or a search by executable would find them all.
	for _, name := range []string{"bystander", "bystander-web", "needle", "client", "worker", "probe"} {
		steps = append(steps, []string{"cp", bin + "/fixture", bin + "/" + name})
	}
	if *binary != "" {
		steps = append(steps, []string{"cp", must(filepath.Abs(*binary)), bin + "/softstop"})
	} else {
		steps = append(steps, []string{"env", "CGO_ENABLED=0", "go", "build", "-trimpath", "-ldflags=-s -w", "-o", bin + "/softstop", "."})
	}
	for _, step := range steps {
		cmd := exec.Command(step[0], step[1:]...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = e2e.Root(), os.Stderr, os.Stderr
		if err := cmd.Run(); err != nil {
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", cmd, err)
			return 1
		}
	}
	// Or the first rows would share the machine with the writing of those files.
	syscall.Sync()

	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), dirVariable+"="+dir, "XDG_STATE_HOME="+dir+"/state")
	return foreground(cmd)
}

func installs() [][]string {
	var missing []string
	for program, packages := range map[string][]string{
		"pgrep": {"procps"}, "pidof": {"sysvinit-utils"}, "ss": {"iproute2"}, "start-stop-daemon": {"dpkg"},
		"btop": {"btop"}, "javac": {"default-jdk-headless"}, "cc": {"gcc", "libc6-dev"},
	} {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, packages...)
		}
	}
	if missing == nil {
		return nil
	}
	steps := [][]string{{"apt-get", "update"}, append([]string{"apt-get", "install", "-y", "--no-install-recommends"}, missing...)}
	if os.Geteuid() != 0 {
		for i := range steps {
			steps[i] = append([]string{"sudo"}, steps[i]...)
		}
	}
	return steps
}
