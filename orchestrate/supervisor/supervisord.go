package supervisor

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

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

// value is the name as an argument of a call.
func (p program) value() string {
	return "<value><string>" + html.EscapeString(p.spec()) + "</string></value>"
}

// nameable reports whether supervisorctl reads the name as that of this program alone.
func (p program) nameable() bool {
	return p.group != "" && p.name != "" && p.group[0] != '-' && !strings.ContainsAny(p.group+p.name, "*;: \t\r\n")
}

func askSupervisord(daemon *proc.Process) supervisord {
	d := supervisord{daemon: daemon, user: operator(daemon)}
	if d.config, d.err = readSupervisordConfig(daemon, d.user); d.err == nil {
		d.programs, d.err = d.call("supervisor.getAllProcessInfo", "")
	}
	return d
}

// call calls a method, and returns the programs that its answer describes. supervisorctl is slow to start, and shows no
// PID for a program that is starting.
func (d supervisord) call(method, params string) ([]program, error) {
	socket, port := d.config.server()
	if socket == "" && port == "" {
		return nil, fmt.Errorf("%s gives supervisorctl no server to talk to", d.config.path)
	}
	body := "<methodCall><methodName>" + method + "</methodName><params>" + params + "</params></methodCall>"
	request, err := http.NewRequest(http.MethodPost, "http://localhost/RPC2", strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(d.config.get("supervisorctl", "username"), d.config.get("supervisorctl", "password"))
	client := http.Client{Timeout: askTimeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			if socket == "" {
				return new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+port)
			}
			conn, _, err := inside.View{User: d.user}.Dial(socket)
			return conn, err
		},
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("it cannot be asked: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answers with status %d", response.StatusCode)
	}
	return readPrograms(response.Body)
}

func readPrograms(from io.Reader) (programs []program, err error) {
	type record struct {
		Members []struct {
			Name   string `xml:"name"`
			Text   string `xml:"value>string"`
			Number int    `xml:"value>int"`
		} `xml:"member"`
	}
	var reply struct {
		One   []record `xml:"params>param>value>struct"`
		Many  []record `xml:"params>param>value>array>data>value>struct"`
		Fault []record `xml:"fault>value>struct"`
	}
	if err := xml.NewDecoder(io.LimitReader(from, maxAnswer)).Decode(&reply); err != nil || len(reply.Fault) > 0 {
		return nil, errors.New("it gives no list of programs, for which it needs [rpcinterface:supervisor]")
	}
	for _, r := range slices.Concat(reply.One, reply.Many) {
		var p program
		for _, member := range r.Members {
			switch member.Name {
			case "group":
				p.group = member.Text
			case "name":
				p.name = member.Text
			case "statename":
				p.state = member.Text
			case "pid":
				p.pid = member.Number
			}
		}
		programs = append(programs, p)
	}
	return programs, nil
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
		if cli.Argv = append(cli.Argv, "-c", d.config.path); own["serverurl"] == url {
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

func (x *target) supervisord(at int) (*Control, error) {
	daemon, child := x.line[at], x.line[at-1]
	d := x.supervisords.get(daemon, func() supervisord { return askSupervisord(daemon) })
	s := service{reach: x.reachOf(at - 1), kills: true, delay: slowestRespawn, unusable: d.err}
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
	s.name, s.byHand = "supervisord program "+p.spec(), sudo(daemon)+line("supervisorctl", "stop", p.spec())
	if !p.nameable() {
		s.name, s.byHand = "a program of "+daemon.String(), sudo(daemon)+"supervisorctl stop NAME"
		s.unusable = cmp.Or(s.unusable, fmt.Errorf("supervisorctl would misread its name, %q", p.spec()))
	}
	if socket, port := d.config.server(); d.config.path != "" && socket+port == "" {
		s.byHand = fmt.Sprintf("softstop stop %d, which stops supervisord with all its programs", daemon.PID)
	}
	settings := d.config.program(p)
	switch strings.ToLower(settings["autorestart"]) {
	case "true", "yes", "on", "1":
		s.restarts = always
	case "false", "no", "off", "0":
		// An exit before startsecs is a failed start, and is tried again.
		if p.state != "RUNNING" {
			s.restarts = maybe
		}
	default:
		s.restarts = maybe
	}
	if settings != nil {
		seconds, _ := strconv.ParseInt(cmp.Or(settings["stopwaitsecs"], "10"), 10, 32)
		s.killsAfter = time.Duration(seconds) * time.Second
		s.signal, _ = proc.ParseSignal(cmp.Or(settings["stopsignal"], "TERM"))
	}
	s.remedy = "set autorestart=unexpected for it"

	s.comeback = x.successor(at, s.name)
	if s.unusable == nil {
		var cli *tool
		cli, s.unusable = d.cli()
		s.stop, s.start = cli.with("stop", p.spec()), cli.with("start", p.spec())
		// A question wakes the daemon, which then respawns at once if it is going to. Only a wrapper takes time.
		if s.afterStop, s.delay = glance, glance; s.reach != direct {
			s.delay = longestWatch
		}
		s.comeback = func() string {
			now, _ := d.call("supervisor.getProcessInfo", "<param>"+p.value()+"</param>")
			if len(now) == 1 && (now[0].state == "BACKOFF" || now[0].pid != 0 && now[0].pid != p.pid) {
				return cameBack(s.name, now[0].pid)
			}
			return ""
		}
	}
	s.forestall = func(ctx context.Context) error { return d.forestall(ctx, x.Backend, p) }
	c, err := s.control(x.main, x.spared)
	if err != nil {
		return nil, err
	}
	// The file may have been edited since the daemon read it, so there is a watch whatever it says.
	c.Respawn = cmp.Or(c.Respawn, s.delay)
	return c, nil
}
