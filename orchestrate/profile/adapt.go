package profile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

// margin is the time that a server gets to exit once its own limit has passed.
const margin = 5 * time.Second

// Adapt returns a profile's rules, fitted to the configuration of the server whose main process is p.
// What the file's own profile says stays as it is.
func Adapt(profile *config.Profile, p *proc.Process) (rules config.Rules, warnings []string) {
	if profile == nil {
		return config.Rules{}, nil
	}
	f, own := fit(profile, p), profile.Own.Drain
	if profile.Name == "sidekiq" {
		own = profile.Own.Terminate
	}
	if own.Decided() || own.Limit != nil {
		f.warnings = nil
	}
	return profile.Own.Over(f.Rules), f.warnings
}

func fit(profile *config.Profile, p *proc.Process) *fitting {
	// Over copies the map of harmful signals, which every target of this profile shares.
	f := &fitting{files: files{p: p}, Rules: profile.Over(config.Rules{}), name: profile.Name}
	switch profile.Name {
	case "nginx":
		f.nginx()
	case "haproxy":
		f.haproxy()
	case "apache":
		f.apache()
	case "caddy":
		f.caddy()
	case "php-fpm":
		f.phpFPM()
	case "gunicorn":
		f.gunicorn()
	case "uwsgi":
		f.uwsgi()
	case "unicorn":
		f.unicorn()
	case "puma":
		f.puma()
	case "qemu":
		f.qemu()
	case "memcached":
		f.memcached()
	case "sidekiq":
		f.sidekiq()
	}
	return f
}

// fitting is one profile being fitted to one server.
type fitting struct {
	files
	config.Rules
	name     string
	warnings []string
}

func (f *fitting) warn(format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
}

func (f *fitting) unknown(key string, why error) {
	if inner, ok := errors.AsType[*fs.PathError](why); ok {
		why = fmt.Errorf("%s: %w", inner.Path, inner.Err)
	}
	f.warn("cannot read %s's %s (%v), so the usual times apply; if it is longer, give a timeout to match", f.name, key, why)
}

// limit makes a stage outlast the server's own limit. An empty text leaves the profile's times.
func (f *fitting) limit(stage *config.StageRules, key, text string, unit time.Duration) {
	if text == "" {
		return
	}
	limit, err := parseLimit(text, unit)
	if err != nil {
		f.unknown(key, err)
		return
	}
	outlast(stage, limit)
}

func outlast(stage *config.StageRules, limit time.Duration) {
	stage.Limit, stage.Timeout = &limit, new(limit+margin)
}

// optionalLimit is for a server that by default, or with 0, waits as long as its requests take.
func (f *fitting) optionalLimit(key, text string, unit time.Duration) {
	if limit, err := parseLimit(text, unit); err != nil || limit > 0 {
		f.limit(&f.Drain, key, text, unit)
	}
}

// installed is the configuration file of a server that was given none: the package's, or the one under its prefix.
func (f *fitting) installed(packaged, name string) string {
	if prefix := path.Dir(path.Dir(f.p.Exe())); prefix != "/usr" && prefix != "." {
		return path.Join(prefix, "conf", name)
	}
	return packaged
}

// under resolves name against a folder that may be relative itself.
func (f *fitting) under(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return f.abs(path.Join(dir, name))
}

func (f *fitting) nginx() {
	const key = "worker_shutdown_timeout"
	args := words(f.p)
	name := f.under(option(args, "-p"), cmp.Or(option(args, "-c"), f.installed("/etc/nginx/nginx.conf", "nginx.conf")))
	nginx := dialect{comments: "#", ends: ";{}", includes: []string{"include"}}
	value, _ := f.setting(nginx, name, key, path.Dir(name))
	_, global, _ := strings.Cut(f.p.Command(), " -g ")
	for k, v := range nginx.statements(global) {
		if k == key {
			value = v
		}
	}
	f.optionalLimit(key, value, time.Second)
}

func (f *fitting) haproxy() {
	const key = "hard-stop-after"
	value := ""
	for _, given := range options(f.p.Args(), "-f") {
		// -f takes a file or a folder.
		for _, name := range append(f.glob(path.Join(given, "*.cfg")), given) {
			found, _ := f.setting(dialect{comments: "#"}, name, key)
			value = cmp.Or(found, value)
		}
	}
	f.optionalLimit(key, value, time.Millisecond)
}

func (f *fitting) apache() {
	packaged := "/etc/httpd/conf/httpd.conf"
	if f.p.Is("apache2") {
		packaged = "/etc/apache2/apache2.conf"
	}
	standard := f.installed(packaged, "httpd.conf")
	root := cmp.Or(option(f.p.Args(), "-d"), strings.TrimSuffix(path.Dir(standard), "/conf"))
	name := f.under(root, cmp.Or(option(f.p.Args(), "-f"), standard))
	if declared, _ := f.setting(dialect{comments: "#"}, name, "serverroot"); declared != "" {
		root = declared
	}
	value, _ := f.setting(dialect{comments: "#", includes: []string{"include", "includeoptional"}}, name, "gracefulshutdowntimeout", root)
	f.optionalLimit("GracefulShutdownTimeout", value, time.Second)
}

func (f *fitting) caddy() {
	name := cmp.Or(option(f.p.Args(), "-c", "--config", "-config"), "Caddyfile")
	syntax, unit := dialect{comments: "#"}, time.Second
	if path.Ext(name) == ".json" {
		syntax, unit = dialect{ends: ",{}"}, time.Nanosecond
	}
	grace, _ := f.setting(syntax, name, "grace_period")
	f.optionalLimit("grace_period", grace, unit)

	// It goes on serving through the delay, and its grace begins after that.
	text, _ := f.setting(syntax, name, "shutdown_delay")
	delay, err := parseLimit(cmp.Or(text, "0"), unit)
	if err != nil {
		f.unknown("shutdown_delay", err)
	}
	f.Drain.Timeout = new(*f.Drain.Timeout + delay)
	if f.Drain.Limit != nil {
		f.Drain.Limit = new(*f.Drain.Limit + delay)
	}
}

func (f *fitting) phpFPM() {
	const key = "process_control_timeout"
	name, whole := phpFPMFile(f.p)
	value, err := "", errors.New("its title does not name its file")
	if whole {
		// A relative include starts at the prefix, which is compiled in. These are the usual ones.
		ini := dialect{comments: ";", includes: []string{"include"}}
		value, err = f.setting(ini, name, key, path.Dir(path.Dir(f.p.Exe())), path.Dir(path.Dir(f.abs(name))))
	}
	if err != nil {
		f.unknown(key, err)
		return
	}
	usual := f.Drain.Timeout
	f.limit(&f.Drain, key, cmp.Or(value, "0"), time.Second)
	if f.Drain.Limit != nil && *f.Drain.Limit == 0 { // QUIT would cut the requests in flight
		f.Drain = config.StageRules{Until: config.Answered, Timeout: usual}
	}
}

var errTitle = errors.New("its title hides its options")

func (f *fitting) gunicorn() {
	const key = "graceful_timeout"
	// The command line beats the environment, which beats the file.
	args := append(strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(f.p.Getenv("GUNICORN_CMD_ARGS"))), f.p.Args()...)
	f.StrandsKeepAlive = f.gunicornHasThreads(args)
	value := option(args, "--graceful-timeout", "--graceful")
	if value == "" {
		var err error
		value, err = f.gunicornFile(key, strings.TrimPrefix(option(args, "-c", "--config"), "file:"))
		if value == "" && strings.HasPrefix(f.p.Command(), "gunicorn: ") {
			err = errTitle
		}
		if err != nil {
			f.unknown(key, err)
		}
	}
	f.limit(&f.Drain, key, value, time.Second)
}

// gunicornHasThreads reports whether its workers are of the class gthread, which more than one thread implies.
func (f *fitting) gunicornHasThreads(args []string) bool {
	setting := func(key string, flags ...string) string {
		inFile, _ := f.gunicornFile(key, strings.TrimPrefix(option(args, "-c", "--config"), "file:"))
		return cmp.Or(option(args, flags...), inFile)
	}
	class, threads := cmp.Or(setting("worker_class", "-k", "--worker-class"), "sync"), cmp.Or(setting("threads", "--threads"), "1")
	return strings.Contains(class, "gthread") || strings.Contains(class, "sync") && threads != "1"
}

// gunicornFile reads the file as text. It is a program, and is never run.
func (f *fitting) gunicornFile(key, given string) (string, error) {
	python := dialect{comments: "#", ends: ";", topLevel: true}
	name := cmp.Or(given, "gunicorn.conf.py")
	if module, ok := strings.CutPrefix(given, "python:"); ok {
		name = strings.ReplaceAll(module, ".", "/") + ".py"
	}
	value, err := f.setting(python, name, key)
	// gunicorn reads the file before it moves to the folder that chdir names.
	if began := f.p.Getenv("PWD"); errors.Is(err, fs.ErrNotExist) && path.IsAbs(began) {
		name = f.under(began, name)
		value, err = f.setting(python, name, key)
	}
	if given == "" && errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	python.topLevel = false
	if value == "" && err == nil {
		if nested, _ := f.setting(python, name, key); nested != "" {
			err = errors.New("it is set inside a block")
		}
	}
	return value, err
}

// memcached with a memory file keeps its items through a restart, but only after USR1.
func (f *fitting) memcached() {
	if option(f.p.Args(), "-e", "--memory-file") != "" {
		f.Terminate.Actions = []config.Action{{Signal: proc.Signal(syscall.SIGUSR1)}}
		f.Rest = time.Second // it discards a file that was saved in the second of its start
	}
}
