package proc

import (
	"slices"
	"strings"
)

// Kind says how a process relates to what runs under it.
type Kind int

// The kinds. From Shell on, the children are other people's work.
const (
	// Ordinary is a program whose descendants are its own.
	Ordinary Kind = iota
	// Logger passes on a server's output, and ends with it.
	Logger
	// Script is a shell with a script or -c.
	Script
	// Wrapper starts one command and waits for it.
	Wrapper
	// Shell is an interactive shell.
	Shell
	// Login is sshd or a terminal multiplexer.
	Login
	// Scheduler is cron or its like.
	Scheduler
	// Supervisor starts services and starts them again.
	Supervisor
)

// Hosts reports whether the descendants of such a process are no part of it.
func (k Kind) Hosts() bool { return k >= Shell }

// Wraps reports whether such a process is looked through to the servers under it.
func (k Kind) Wraps() bool { return k == Script || k == Wrapper }

// Kind classifies the process by a fixed list of names.
func (p *Process) Kind() Kind {
	program := p.Program()
	if isShell(program) {
		syntax, _ := interpreterOf(program)
		if script, inline := syntax.script(p.Args()[1:]); script != "" || inline == 'c' {
			return Script
		}
		// A shell that reads its commands as they come is someone's session, terminal or not.
		return Shell
	}
	switch p.Name() {
	case "sudo", "doas", "su", "runuser", "timeout", "flock", "time", "npm", "npm-cli.js":
		return Wrapper
	case "go":
		if slices.Contains(p.Args(), "run") {
			return Wrapper
		}
	case "tee", "cat", "logger", "ts", "rotatelogs", "cronolog", "svlogd", "multilog", "s6-log", "systemd-cat":
		return Logger
	case "sshd", "sshd-session", "dropbear", "mosh-server", "tmux", "screen", "SCREEN", "zellij":
		return Login
	case "cron", "crond", "CRON", "CROND", "anacron", "atd":
		return Scheduler
	case "supervisord", "supervisor.supervisord", "runsv", "runsvdir", "s6-supervise", "s6-svscan", "supervise", "svscan",
		"systemd", "launchd", "containerd", "containerd-shim", "containerd-shim-runc-v2", "dockerd", "conmon", "kubelet":
		return Supervisor
	case "PM2":
		if strings.Contains(p.Command(), "God Daemon") {
			return Supervisor
		}
	}
	return Ordinary
}
