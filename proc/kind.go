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
	if p.runsCommand() {
		return Wrapper
	}
	switch p.Name() {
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

// runsCommand reports whether the process is a program that only runs a command. TERM to most of these never reaches
// the command, or cuts it short.
func (p *Process) runsCommand() bool {
	given := func(words ...string) bool {
		return slices.ContainsFunc(p.Args(), func(arg string) bool { return slices.Contains(words, arg) })
	}
	switch name := p.Name(); name {
	case "sudo", "doas", "su", "runuser", "timeout", "flock", "time",
		"npm", "npm-cli.js", "yarn", "yarn.js", "pnpm", "pnpm.cjs", "nodemon", "nodemon.js":
		return true
	case "go", "uv":
		return given("run", "uvx")
	case "org.codehaus.plexus.classworlds.launcher.Launcher": // Maven
		return given("spring-boot:run", "quarkus:dev", "exec:exec")
	case "jsvc", "jsvc.exec":
		// The JVM is a fork of its controller, with the same command line.
		return p.Parent() != nil && p.Parent().Program() != p.Program()
	default:
		// A project's own copy of Yarn, as in yarn-4.5.0.cjs.
		return strings.HasPrefix(name, "yarn-") && strings.HasSuffix(name, ".cjs")
	}
}

// IsShim reports whether a process passes signals to its one command, and exits with it.
func (p *Process) IsShim() bool {
	return slices.Contains([]string{"tini", "tini-static", "docker-init", "podman-init", "catatonit", "dumb-init"}, p.Name())
}
