package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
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
		StopMessage   loose `json:"shutdown_with_message"`
		Treekill      loose `json:"treekill"`
		Cron          loose `json:"cron_restart"`
		Watch         loose `json:"watch"`
		Status        loose `json:"status"`
		Restarts      loose `json:"restart_time"`
	} `json:"pm2_env"`
}

// loose is a setting of any JSON type, as text. pm2 keeps whatever its user wrote.
type loose string

func (l *loose) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(l)) != nil {
		*l = loose(data)
	}
	return nil
}

func (l loose) isSet() bool { return !slices.Contains([]loose{"", "false", "0", "[]"}, l) }

func (a pm2App) clustered() bool { return a.Env.Mode == "cluster_mode" }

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

func (l *lineage) pm2(at int) (*Control, error) {
	daemon, child := l.line[at], l.line[at-1]
	d := l.pm2s.get(daemon, func() pm2 { return askPM2(daemon) })
	s := l.serviceAt(at-1, "pm2 app")
	if d.err != nil {
		s.restarts, s.comeback = always, l.successor(at, s.name)
		s.unusable, s.byHand = d.err, d.byHand("stop", "NAME")
		return l.control(s)
	}
	found := slices.IndexFunc(d.apps, func(a pm2App) bool { return a.PID == child.PID })
	if found < 0 {
		return nil, nil
	}
	app := d.apps[found]
	s.name = "pm2 app " + string(app.Env.Name)
	s.Settings, s.restarts, s.warnings = d.settings(app), app.restarts(), d.warnings(app)
	s.kills, s.killsAfter = !s.NeverKills, s.Timeout
	s.remedy = "start it with pm2's --stop-exit-codes 0, or with --kill-timeout 86400000"
	if s.reach == wrapped && s.Broadcasts && !slices.ContainsFunc(l.line[1:at], cutsShort) {
		s.reach = direct
	}
	d.addCommands(&s, app)
	s.stopAfterExit = func(ctx context.Context) error { return d.stopAfterExit(ctx, l.Backend, app) }
	s.watchAfterStop = shortWatch
	s.comeback = func() string {
		for _, now := range askPM2(daemon).apps {
			if now.ID == app.ID && now.PID != app.PID && now.PID != 0 {
				return cameBack(s.name, now.PID)
			}
		}
		return ""
	}
	return l.control(s)
}

func (a pm2App) restarts() restarts {
	switch {
	case a.Env.Autorestart == "false":
		return never
	case parseExitCodes(string(a.Env.StopExitCodes)) != nil:
		return maybe
	}
	return always
}

func (d pm2) settings(app pm2App) (s Settings) {
	s.setSignal(d.daemon.Getenv("PM2_KILL_SIGNAL"), proc.INT)
	s.setTimeout(killTimeout(app.Env.KillTimeout, d.daemon.Getenv("PM2_KILL_TIMEOUT")))
	s.Broadcasts = app.Env.Treekill == "true"
	s.OKExit = parseExitCodes(string(app.Env.StopExitCodes))
	if app.Env.StopMessage.isSet() || d.daemon.Getenv("PM2_KILL_USE_MESSAGE") != "" {
		s.Procedure = "shutdown message"
	}
	return s
}

func (d pm2) addCommands(s *service, app pm2App) {
	id := strconv.Itoa(app.ID)
	// pm2 takes a number for a name or a namespace first, and only then for an ID.
	shadows := func(other pm2App) bool {
		return other.ID != app.ID && slices.Contains([]loose{other.Env.Name, other.Env.Namespace}, loose(id))
	}
	if slices.ContainsFunc(d.apps, shadows) {
		s.unusable, s.byHand = fmt.Errorf("its ID, %s, is also the name of another app", id), d.byHand("stop", string(app.Env.Name))
		return
	}
	var cli *tool
	cli, s.unusable = d.cli()
	s.stop, s.start, s.byHand = cli.with("stop", id), cli.with("restart", id), d.byHand("stop", id)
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
	isSibling := func(other pm2App) bool { return other.Env.Name == app.Env.Name && other.ID != app.ID && other.PID != 0 }
	if app.clustered() && slices.ContainsFunc(d.apps, isSibling) {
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
