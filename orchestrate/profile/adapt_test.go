package profile_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/profile"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

type tree map[string]string

// write puts the folder in place of each DIR.
func (files tree) write(t testing.TB, dir string) {
	t.Helper()
	for name, text := range files {
		proctest.WriteFile(t, filepath.Join(dir, name), strings.ReplaceAll(text, "DIR", dir), 0o644)
	}
}

// times is "limit/timeout".
func times(s config.StageRules) string {
	if s.Limit == nil {
		return fmt.Sprint("none/", s.Timeout)
	}
	return fmt.Sprint(s.Limit, "/", s.Timeout)
}

func TestAdapt(t *testing.T) {
	const fpm = "=php-fpm: master process (DIR/etc/fpm.conf)"
	for _, c := range []struct {
		command, env  string
		files         tree
		want, warning string
	}{
		{"gunicorn a:b", "", nil, "30s/35s", ""},
		{"gunicorn --graceful-timeout=90 a:b", "GUNICORN_CMD_ARGS=--graceful-timeout 70", nil, "1m30s/1m35s", ""},
		{"gunicorn a:b", "GUNICORN_CMD_ARGS=--graceful-timeout '70'", tree{"gunicorn.conf.py": "graceful_timeout = 5"}, "1m10s/1m15s", ""},
		{"gunicorn a:b", "", tree{"gunicorn.conf.py": "\ufeffgraceful_timeout=5 # short\r\n# graceful_timeout = 9\r\n"}, "5s/10s", ""},
		{"gunicorn -c python:conf.web a:b", "", tree{"conf/web.py": "graceful_timeout = 7"}, "7s/12s", ""},
		{"gunicorn -cg.py --chdir app a:b", "PWD=DIR/began", tree{"began/g.py": "graceful_timeout = 7"}, "7s/12s", ""},
		{"gunicorn -c g.py a:b", "", tree{"g.py": "graceful_timeout = 2 * 60"}, "30s/35s", "not a plain number"},
		{"gunicorn -c g.py a:b", "", tree{"g.py": "if slow:\n    graceful_timeout = 120"}, "30s/35s", "inside a block"},
		{"gunicorn -c gone.py a:b", "", nil, "30s/35s", "gone.py"},
		{"gunicorn -c /dev/zero a:b", "", nil, "30s/35s", "wrong type"},
		{"=gunicorn: master [shop]", "", nil, "30s/35s", "title hides"},
		{fpm, "", tree{"etc/fpm.conf": "[global]\n;process_control_timeout = 0\n"}, "none/30s", ""},
		{fpm, "", tree{"etc/fpm.conf": "process_control_timeout = 1\ninclude=etc/d/*.conf", "etc/d/a.conf": "process_control_timeout = 2", "etc/d/z.conf": `process_control_timeout = "2m"`, "etc/d/z.old": "process_control_timeout = 3"}, "2m0s/2m5s", ""},
		{fpm, "", tree{"etc/fpm.conf": "include=DIR/etc/fpm.conf\ninclude=DIR/etc/*.conf"}, "none/30s", "too large"},
		{fpm, "", nil, "none/30s", "fpm.conf"},
		{"=nginx: master process nginx -p DIR -c n.conf", "", tree{"n.conf": "daemon off; include more.conf;", "more.conf": "worker_shutdown_timeout 2m;"}, "2m0s/2m5s", ""},
		{"=nginx: master process nginx -c DIR/n.conf -g daemon off; worker_shutdown_timeout 9s;", "", nil, "9s/14s", ""},
		{"haproxy -f conf.d", "", tree{"conf.d/a.cfg": "global\n  hard-stop-after 1500\n"}, "1.5s/6.5s", ""},
		{"httpd -d DIR -f a.conf", "", tree{"a.conf": "GracefulShutdownTimeout 0"}, "none/30s", ""},
		{"caddy run", "", tree{"Caddyfile": "{\n\tgrace_period 1m\n}\n"}, "1m0s/1m5s", ""},
		{"caddy run", "", tree{"Caddyfile": "{\n\tshutdown_delay 20s\n\tgrace_period 1m\n}\n"}, "1m20s/1m25s", ""},
		{"caddy run", "", tree{"Caddyfile": "{\n\tshutdown_delay 1m\n}\n"}, "none/1m30s", ""},
		{"caddy run -c c.json", "", tree{"c.json": `{"apps": {"http": {"grace_period": "1m", "shutdown_delay": 2000000000}}}`}, "1m2s/1m7s", ""},
		{"=unicorn master -c u.rb -D", "", tree{"u.rb": "timeout 15"}, "15s/20s", ""},
		{"=puma 6.4.0 (tcp://0.0.0.0:3000) [shop]", "", tree{"config/puma.rb": "worker_shutdown_timeout(50)"}, "none/35s", ""},
		{"ruby bin/sidekiq -t 60", "", nil, "1m0s/1m5s", ""},
		{"=sidekiq 7.2.0 shop [0 of 5 busy]", "", tree{"config/sidekiq.yml": ":timeout: 40\nredis:\n  timeout: 1\n"}, "40s/45s", ""},
		{"=sidekiq 7.2.0 shop [0 of 5 busy]", "", nil, "25s/30s", ""},
		{"uwsgi --master-fifo gone", "", nil, "none/30s", ""},
		{"uwsgi u.ini", "", tree{"u.ini": "[uwsgi]\nini = u.ini\na = %(a)%(a)x"}, "none/30s", ""},
		{"uwsgi --ini u.ini:live", "", tree{"u.ini": "[live]\nhook-master-start = unix_signal:15 gracefully_kill_them_all\n[uwsgi]\nworker-reload-mercy = 1"}, "1m0s/1m5s", ""},
	} {
		t.Run(c.command, func(t *testing.T) {
			dir := proctest.Dir(t)
			t.Chdir(dir)
			c.files.write(t, dir)
			p := pose("", strings.ReplaceAll(c.command, "DIR", dir), strings.ReplaceAll(c.env, "DIR", dir))
			known := profile.NewSet(nil).Recognise(p)
			rules, warnings := profile.Adapt(known, p)
			stage := rules.Drain
			if known.Name == "sidekiq" {
				stage = rules.Terminate
			}
			if got := times(stage); got != c.want {
				t.Errorf("times are %s, want %s", got, c.want)
			}
			if all := strings.Join(warnings, "\n"); !strings.Contains(all, c.warning) || c.warning == "" && all != "" {
				t.Errorf("warnings are %q, want %q", warnings, c.warning)
			}
		})
	}
}

func TestTheFileBeatsTheServersConfiguration(t *testing.T) {
	p := pose("", "gunicorn --graceful-timeout 90 a:b")
	rules, _ := profile.Adapt(setOf(t, "profiles: {gunicorn: {drain: {timeout: 3s}}}").Recognise(p), p)
	if got := times(rules.Drain); got != "1m30s/3s" {
		t.Errorf("times are %s", got)
	}
}

func TestTermHarmsUwsgiOnlyWhereItReloads(t *testing.T) {
	dir := proctest.Dir(t)
	tree{"new/uwsgi": "exit instead of brutal reload on SIGTERM (no more needed)"}.write(t, dir)
	for i, c := range []struct {
		p       *proc.Process
		harmful bool
	}{
		{pose("", "uwsgi --die-on-term"), false},
		{pose("", "uwsgi", "UWSGI_DIE_ON_TERM=1"), false},
		{pose(dir+"/new/uwsgi", "uwsgi"), false},
		{pose("", "uwsgi", "UWSGI_DIE_ON_TERM=false"), true},
		{pose("", "uwsgi"), true},
	} {
		if rules, _ := profile.Adapt(profile.NewSet(nil).Named("uwsgi"), c.p); (rules.Harmful[proc.TERM] != "") != c.harmful {
			t.Errorf("case %d: TERM does %q", i, rules.Harmful[proc.TERM])
		}
	}
}

func TestAFIFOThatTheServerDoesNotHoldIsNotWritten(t *testing.T) {
	fifo := filepath.Join(proctest.Dir(t), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	if rules, _ := profile.Adapt(profile.NewSet(nil).Named("uwsgi"), pose("", "uwsgi --master-fifo "+fifo)); len(rules.Drain.Actions) > 0 {
		t.Errorf("the drain is %+v", rules.Drain.Actions[0].FIFO)
	}
}

func FuzzAdapt(f *testing.F) {
	f.Add("[uwsgi]\na = %(a)$(HOME)%d\nhook-master-start = unix_signal:15 gracefully_kill_them_all")
	f.Add("graceful_timeout = 1e9\n:timeout: NaN\nprocess_control_timeout=Inf\nworker_shutdown_timeout 1d; include c;")
	dir := proctest.Dir(f)
	f.Fuzz(func(t *testing.T, text string) {
		tree{"c": text}.write(t, dir)
		for _, command := range []string{"gunicorn -c C", "uwsgi --ini C", "sidekiq -C C", "=php-fpm: master process (C)", "=nginx: master process -c C"} {
			p := pose("", strings.Replace(strings.Replace(command, " C", " "+dir+"/c", 1), "(C)", "("+dir+"/c)", 1))
			rules, _ := profile.Adapt(profile.NewSet(nil).Recognise(p), p)
			for _, s := range []config.StageRules{rules.Drain, rules.Terminate} {
				if s.Limit != nil && (*s.Limit < 0 || *s.Limit > config.MaxDuration || *s.Timeout <= *s.Limit) {
					t.Errorf("%s: times are %s", command, times(s))
				}
			}
		}
	})
}
