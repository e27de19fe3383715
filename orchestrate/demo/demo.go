// Package demo is the sample services of `softstop demo`: real child processes under generated load.
package demo

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"softstop.example/softstop/orchestrate/report"
)

// The stage times that the services are paced for.
const (
	DrainTimeout = 5 * time.Second
	TermTimeout  = 6 * time.Second
)

const (
	readyLine  = "ready\n"
	startLimit = 30 * time.Second
)

// Demo is the running services.
type Demo struct{ children []*child }

type child struct {
	name string
	cmd  *exec.Cmd
	// lifeline is the child's standard input. The kernel closes it however this process ends, and the child follows.
	lifeline io.Closer
	output   *os.File
	reaped   chan struct{}
}

// Start runs this program again for each service, as `demo-service NAME`, and returns when all are ready.
func Start() (*Demo, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("cannot start the demo: %w", err)
	}
	d := &Demo{}
	if err := d.start(self); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Demo) start(self string) error {
	for _, s := range services() {
		c, err := startChild(self, s.name)
		if err != nil {
			return fmt.Errorf("cannot start the demo's %s: %w", s.name, err)
		}
		d.children = append(d.children, c)
	}
	for _, c := range d.children {
		_ = c.output.SetReadDeadline(time.Now().Add(startLimit))
		line, err := bufio.NewReader(c.output).ReadString('\n')
		if err != nil {
			return fmt.Errorf("the demo's %s did not start: %w", c.name, err)
		}
		if line != readyLine {
			return fmt.Errorf("the demo's %s did not start: %s", c.name, strings.TrimSpace(line))
		}
	}
	return nil
}

func startChild(self, name string) (*child, error) {
	output, childOutput, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childOutput.Close()
	cmd := &exec.Cmd{
		Path: self,
		Args: []string{name, "demo-service", name},
		// An inherited socket path would be one for all of them.
		Env:         append(os.Environ(), report.SocketVariable+"="),
		Stdout:      childOutput,
		Stderr:      childOutput,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	lifeline, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		output.Close()
		return nil, err
	}
	c := &child{name: name, cmd: cmd, lifeline: lifeline, output: output, reaped: make(chan struct{})}
	go func() {
		defer close(c.reaped)
		_ = cmd.Wait()
		removeSocket(cmd.Process.Pid)
	}()
	return c, nil
}

func removeSocket(pid int) { os.Remove(report.SocketPath(os.Geteuid(), pid)) }

// PIDs lists the services: gateway, orders, billing and legacy.
func (d *Demo) PIDs() []int {
	var pids []int
	for _, c := range d.children {
		pids = append(pids, c.cmd.Process.Pid)
	}
	return pids
}

// Close ends and reaps whatever is left, and removes the sockets.
func (d *Demo) Close() {
	for _, c := range d.children {
		_ = c.cmd.Process.Kill()
	}
	for _, c := range d.children {
		<-c.reaped
		c.lifeline.Close()
		c.output.Close()
	}
}
