package supervisor

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/inside"
)

func isPM2Daemon(p *proc.Process) bool { return p.Name() == "PM2" && p.Kind() == proc.Supervisor }

// pm2 is a daemon and its list of apps.
type pm2 struct {
	daemon *proc.Process
	home   string
	apps   []pm2App
	err    error
}

type pm2App struct {
	PID int `json:"pid"`
	ID  int `json:"pm_id"`
	Env struct {
		Name          loose `json:"name"`
		Namespace     loose `json:"namespace"`
		Mode          loose `json:"exec_mode"`
		Autorestart   loose `json:"autorestart"`
		StopExitCodes loose `json:"stop_exit_codes"`
		KillTimeout   loose `json:"kill_timeout"`
		Treekill      loose `json:"treekill"`
		Cron          loose `json:"cron_restart"`
		Watch         loose `json:"watch"`
		Status        loose `json:"status"`
		Restarts      loose `json:"restart_time"`
	} `json:"pm2_env"`
}

// loose is a setting of any JSON type, since pm2 keeps whatever its user wrote.
type loose string

func (l *loose) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(l)) != nil {
		*l = loose(data)
	}
	return nil
}

func (l loose) isSet() bool { return !slices.Contains([]loose{"", "false", "0", "[]"}, l) }

func (a pm2App) clustered() bool { return a.Env.Mode == "cluster_mode" }

// askPM2 uses the daemon's socket. pm2 jlist would start a daemon if it found none. It also has the daemon stop the apps
// with these IDs, right after it has listed them, and does not wait for that.
func askPM2(daemon *proc.Process, stop ...int) (d pm2) {
	d = pm2{daemon: daemon, home: cmp.Or(daemon.Getenv("PM2_HOME"), daemon.Getenv("HOME")+"/.pm2")}
	if !filepath.IsAbs(d.home) {
		d.home = filepath.Join(daemon.Cwd(), d.home)
	}
	conn, peer, err := inside.View{User: operator(daemon)}.Dial(d.home + "/rpc.sock")
	if err != nil {
		d.err = fmt.Errorf("its daemon cannot be asked: %w", err)
		return d
	}
	defer conn.Close()
	if peer != daemon.PID {
		d.err = fmt.Errorf("another daemon has taken over %s", d.home)
		return d
	}
	_ = conn.SetDeadline(time.Now().Add(askTimeout))
	request := pm2Call("getMonitorData", "{}")
	for _, id := range stop {
		request = append(request, pm2Call("stopProcessId", strconv.Itoa(id))...)
	}
	if _, err = conn.Write(request); err == nil {
		d.apps, err = readApps(bufio.NewReader(conn))
	}
	if err != nil {
		d.err = fmt.Errorf("its daemon gave no list of apps: %w", err)
	}
	return d
}

// pm2Call encodes a message: a version with a count of fields, and then each field after its length. The last is an
// ID, which the reply repeats.
func pm2Call(method, argument string) []byte {
	message := []byte{1<<4 | 2}
	for _, field := range []string{`j:{"type":"call","method":"` + method + `","args":[` + argument + `]}`, "s:" + method} {
		message = append(binary.BigEndian.AppendUint32(message, uint32(len(field))), field...)
	}
	return message
}

// readApps skips the replies to other calls.
func readApps(from io.Reader) ([]pm2App, error) {
	from = io.LimitReader(from, maxAnswer)
	var fields [2]bytes.Buffer
	for fields[1].String() != "s:getMonitorData" {
		if _, err := io.CopyN(io.Discard, from, 1); err != nil {
			return nil, err
		}
		for i := range fields {
			var size uint32
			fields[i].Reset()
			if err := binary.Read(from, binary.BigEndian, &size); err != nil {
				return nil, err
			}
			if _, err := io.CopyN(&fields[i], from, int64(size)); err != nil {
				return nil, err
			}
		}
	}
	var reply struct{ Args [][]pm2App }
	if err := json.Unmarshal(bytes.TrimPrefix(fields[0].Bytes(), []byte("j:")), &reply); err != nil {
		return nil, err
	}
	if len(reply.Args) == 0 {
		return nil, errors.New("the reply is empty")
	}
	return reply.Args[0], nil
}

// byHand writes a pm2 command for the operator.
func (d pm2) byHand(args ...string) string {
	if d.home == d.daemon.Getenv("HOME")+"/.pm2" || d.daemon.Getenv("PM2_HOME") == "" {
		return sudo(d.daemon) + line(append([]string{"pm2"}, args...)...)
	}
	return sudo(d.daemon) + "PM2_HOME=" + line(append([]string{d.home, "pm2"}, args...)...)
}

func (d pm2) cli() (*tool, error) {
	user, node := operator(d.daemon), d.daemon.Exe()
	cli, err := findTool("pm2", user, besides(d.daemon)...)
	if err != nil {
		return nil, err
	}
	// The tool runs on node, and reads and writes the daemon's folder.
	if err := cmp.Or(trust(node, user), trust(d.home, user)); err != nil {
		return nil, err
	}
	cli.Env = []string{"PM2_HOME=" + d.home}
	if ours, _ := exec.LookPath("node"); ours != node {
		cli.Env = append(cli.Env, "PATH="+filepath.Dir(node)+":/usr/bin:/bin")
	}
	return cli, nil
}

func (x *target) pm2(at int) (*Control, error) {
	daemon, child := x.line[at], x.line[at-1]
	d := x.pm2s.get(daemon, func() pm2 { return askPM2(daemon) })
	s := service{name: "pm2 app", restarts: always, reach: x.reachOf(at - 1), delay: longestWatch}
	if d.err != nil {
		s.unusable, s.byHand, s.comeback = d.err, d.byHand("stop", "NAME"), x.successor(at, s.name)
		return s.control(x.main, x.spared)
	}
	found := slices.IndexFunc(d.apps, func(a pm2App) bool { return a.PID == child.PID })
	if found < 0 {
		return nil, nil
	}
	app := d.apps[found]
	id := strconv.Itoa(app.ID)
	s.name, s.byHand = "pm2 app "+string(app.Env.Name), d.byHand("stop", id)
	switch {
	case app.Env.Autorestart == "false":
		s.restarts = never
	case app.Env.StopExitCodes != "" && app.Env.StopExitCodes != "[]":
		s.restarts = maybe
	}
	s.killsAfter = killTimeout(app.Env.KillTimeout, daemon.Getenv("PM2_KILL_TIMEOUT"))
	if s.kills = s.killsAfter < forever; !s.kills {
		s.killsAfter = 0
	}
	s.signal, _ = proc.ParseSignal(cmp.Or(daemon.Getenv("PM2_KILL_SIGNAL"), "INT"))
	s.remedy = "start it with pm2's --stop-exit-codes 0, or with --kill-timeout 86400000"
	if s.reach == wrapped && app.Env.Treekill == "true" && !slices.ContainsFunc(x.line[1:at], cutsShort) {
		s.reach = direct
	}

	var cli *tool
	// pm2 takes a number for a name or a namespace first, and only then for an ID.
	if slices.ContainsFunc(d.apps, func(a pm2App) bool {
		return a.ID != app.ID && (a.Env.Name == loose(id) || a.Env.Namespace == loose(id))
	}) {
		s.unusable, s.byHand = fmt.Errorf("its ID, %s, is also the name of another app", id), d.byHand("stop", string(app.Env.Name))
	} else {
		cli, s.unusable = d.cli()
	}
	s.stop, s.start = cli.with("stop", id), cli.with("restart", id)
	s.afterStop = glance
	s.warnings = d.warnings(app)
	s.comeback = func() string {
		for _, now := range askPM2(daemon).apps {
			if now.ID == app.ID && now.PID != app.PID && now.PID != 0 {
				return cameBack(s.name, now.PID)
			}
		}
		return ""
	}
	s.forestall = func(ctx context.Context) error { return d.forestall(ctx, x.Backend, app) }
	return s.control(x.main, x.spared)
}

// cutsShort reports whether a wrapper that is signalled kills its command soon after.
func cutsShort(p *proc.Process) bool { return p.Name() == "su" || p.Name() == "runuser" }

func killTimeout(own loose, daemons string) time.Duration {
	if !own.isSet() {
		own = loose(cmp.Or(daemons, "1600"))
	}
	// Node runs a timer at once if its time is no number or does not fit 32 bits.
	ms, err := strconv.ParseFloat(string(own), 64)
	if err != nil || !(ms >= 1 && ms <= math.MaxInt32) {
		ms = 1
	}
	return time.Duration(ms) * time.Millisecond
}

func (d pm2) warnings(app pm2App) (warnings []string) {
	if app.Env.Cron.isSet() {
		warnings = append(warnings, "pm2's cron_restart will start it again when it is next due")
	}
	if app.Env.Watch.isSet() {
		warnings = append(warnings, "pm2 watches its files, and may start it again when one changes")
	}
	if app.clustered() && slices.ContainsFunc(d.apps, func(a pm2App) bool { return a.Env.Name == app.Env.Name && a.ID != app.ID && a.PID != 0 }) {
		warnings = append(warnings, "it is one instance of a pm2 cluster, whose port stays open until the last has stopped")
	}
	return warnings
}

// refusePM2Daemon is mostly reached by port: in cluster mode the daemon listens, and hands connections to the apps.
func refusePM2Daemon(daemon *proc.Process) error {
	d := askPM2(daemon)
	var names []string
	for _, app := range d.apps {
		if name := string(app.Env.Name); app.clustered() && app.PID != 0 && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	name := "NAME"
	if len(names) == 1 && !strings.HasPrefix(names[0], "-") && names[0] != "all" {
		name = names[0]
	}
	return fault.New("%s is pm2's shared daemon, which runs all its apps and holds the ports of those in cluster mode", daemon).
		Try("stop one app with: %s; or all and the daemon with: %s", d.byHand("stop", name), d.byHand("kill"))
}
