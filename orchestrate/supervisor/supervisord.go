package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/inside"
)

// supervisord is a daemon, its configuration and its list of programs.
type supervisord struct {
	daemon   *proc.Process
	user     inside.User
	config   supervisordConfig
	programs []program
	err      error
}

// program is a process of supervisord's.
type program struct {
	group, name, state string
	pid                int
}

// spec is the name that supervisorctl takes. A bare "all" would mean every program.
func (p program) spec() string {
	if p.group == p.name && p.name != "all" {
		return p.name
	}
	return p.group + ":" + p.name
}

// nameable reports whether supervisorctl reads the name as that of this program alone.
func (p program) nameable() bool {
	return p.group != "" && p.name != "" && p.group[0] != '-' && !strings.ContainsAny(p.group+p.name, "*;: \t\r\n")
}

func askSupervisord(daemon *proc.Process) supervisord {
	d := supervisord{daemon: daemon, user: operator(daemon)}
	d.config, d.err = readSupervisordConfig(daemon, d.user)
	if d.err == nil {
		d.programs, d.err = d.call("supervisor.getAllProcessInfo", "")
	}
	return d
}

// cli returns a supervisorctl that talks to the server that has answered.
func (d supervisord) cli() (*tool, error) {
	cli, err := findTool("supervisorctl", d.user, besides(d.daemon)...)
	if err != nil {
		return nil, err
	}
	socket, port := d.config.server()
	url := "unix://" + socket
	if socket == "" {
		url = "http://127.0.0.1:" + port
	}
	// The file can name plug-ins to load, and without one supervisorctl looks in its working folder.
	err = trust(d.config.path, d.user)
	switch own := d.config.sections["supervisorctl"]; {
	case err == nil && own != nil && !d.config.needsEnvironment:
		cli.Argv = append(cli.Argv, "-c", d.config.path)
		if own["serverurl"] == url {
			return cli, nil
		}
	case own["password"] != "":
		return nil, cmp.Or(err, errors.New("supervisorctl's password is in the daemon's environment"))
	default:
		cli.Dir = "/"
	}
	cli.Argv = append(cli.Argv, "-s", url)
	return cli, nil
}

func (l *lineage) supervisord(at int) (*Control, error) {
	daemon, child := l.line[at], l.line[at-1]
	d := l.supervisords.get(daemon, func() supervisord { return askSupervisord(daemon) })
	s := l.serviceAt(at-1, "")
	s.unusable = d.err
	// The environment is the target's to change or wipe, so no command ever gets this name.
	p := program{group: child.Getenv("SUPERVISOR_GROUP_NAME"), name: child.Getenv("SUPERVISOR_PROCESS_NAME")}
	found := slices.IndexFunc(d.programs, func(p program) bool { return p.pid == child.PID })
	switch {
	case found >= 0:
		p = d.programs[found]
	case d.err == nil && daemon.Status().InnerPID == 1:
		return nil, nil // an orphan that it has adopted
	case d.err == nil:
		s.unusable = errors.New("the server that its configuration names does not list it")
	}
	d.addName(&s, p)
	section := d.config.program(p)
	s.Settings, s.restarts = section.settings(), section.restarts(p)
	s.kills, s.killsAfter = !s.NeverKills, s.Timeout
	s.remedy = "set autorestart=unexpected or stopwaitsecs=86400 for it"
	s.watch, s.comeback = slowestRespawn, l.successor(at, s.name)
	if s.unusable == nil {
		d.addCommands(&s, p, l.Backend)
	}
	c, err := l.control(s)
	if err != nil {
		return nil, err
	}
	// The file may have been edited since the daemon read it, so there is a watch whatever it says.
	c.Respawn = cmp.Or(c.Respawn, s.watch)
	return c, nil
}

// addName fills in what softstop calls the program, and how the operator would stop it.
func (d supervisord) addName(s *service, p program) {
	s.name, s.byHand = "supervisord program "+p.spec(), sudo(d.daemon)+line("supervisorctl", "stop", p.spec())
	if !p.nameable() {
		s.name, s.byHand = "a program of "+d.daemon.String(), sudo(d.daemon)+"supervisorctl stop NAME"
		s.unusable = cmp.Or(s.unusable, fmt.Errorf("supervisorctl would misread its name, %q", p.spec()))
	}
	socket, port := d.config.server()
	if d.config.path != "" && socket == "" && port == "" {
		s.byHand = fmt.Sprintf("softstop stop %d, which stops supervisord with all its programs", d.daemon.PID)
	}
}

func (d supervisord) addCommands(s *service, p program, sys proc.Backend) {
	var cli *tool
	cli, s.unusable = d.cli()
	s.stop, s.start = cli.with("stop", p.spec()), cli.with("start", p.spec())
	s.stopAfterExit = func(ctx context.Context) error { return d.stopAfterExit(ctx, sys, p) }
	// A question wakes the daemon, which then respawns at once if it is going to. Only a wrapper takes time.
	s.watch, s.watchAfterStop = shortWatch, shortWatch
	if s.reach != direct {
		s.watch = longWatch
	}
	s.comeback = func() string {
		described, _ := d.call("supervisor.getProcessInfo", "<param>"+p.value()+"</param>")
		if len(described) != 1 {
			return ""
		}
		now := described[0]
		replaced := now.pid != 0 && now.pid != p.pid
		if replaced || now.state == "BACKOFF" {
			return cameBack(s.name, now.pid)
		}
		return ""
	}
}
