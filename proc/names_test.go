package proc

import (
	"strings"
	"testing"
)

// launched is a back end with one process, of which only the command line and executable are known.
type launched struct {
	Backend
	exe  string
	args []string
}

func (l launched) Args(int) []string { return l.args }
func (l launched) Exe(int) string    { return l.exe }
func (l launched) Stat(int) (Stat, error) {
	return Stat{Comm: l.exe[strings.LastIndex(l.exe, "/")+1:]}, nil
}

func launch(exe, line string) *Process {
	return Read(launched{exe: exe, args: strings.Split(line, "|")}, -1)
}

func TestNamesAndKinds(t *testing.T) {
	for _, c := range []struct {
		exe, line, name string
		kind            Kind
		also, not       string
	}{
		{"/usr/sbin/nginx", "nginx: master process /usr/sbin/nginx -c /etc/x", "nginx", Ordinary, "/usr/sbin/nginx", "x master"},
		{"/usr/bin/redis-check-rdb", "/usr/bin/redis-server 127.0.0.1:6379", "redis-server", Ordinary, "", "redis"},
		{"/opt/my app/server", "/opt/my app/server", "server", Ordinary, "", "my"},
		{"/usr/bin/vim", "vim|orders.jar", "vim", Ordinary, "", "orders orders.jar"},
		{"/jdk/bin/java", "java|-Xmx1g|-jar|/srv/orders.jar|billing.jar", "orders.jar", Ordinary, "orders java", "jar billing"},
		{"/jdk/bin/java", "java|-cp|orders.jar|com.acme.Main", "com.acme.Main", Ordinary, "Main", "orders acme com.acme"},
		{"/usr/bin/python3.11", "python3|-u|-W|ignore|/srv/app.py|other.py", "app.py", Ordinary, "python3 python3.11", "ignore other.py"},
		{"/usr/bin/python3.11", "python3|-um|http.server", "http.server", Ordinary, "", "server http"},
		{"/usr/bin/python3.11", "python3|-c|pass|app.py", "python3", Ordinary, "", "app.py pass"},
		{"/usr/bin/node", "node|-r|tracing|--max-old-space-size=9|server.js", "server.js", Ordinary, "", "tracing"},
		{"/usr/bin/node", "node /srv/my shop/app.js", "app.js", Ordinary, "node", "my"},
		{"/usr/bin/node", "npm start", "npm", Wrapper, "", "start"},
		{"/usr/bin/node", "node|/app/.yarn/releases/yarn-4.5.0.cjs|start", "yarn-4.5.0.cjs", Wrapper, "", ""},
		{"/usr/bin/uv", "uv|pip|install|.", "uv", Ordinary, "", ""},
		{"/jdk/bin/java", "java|org.codehaus.plexus.classworlds.launcher.Launcher|spring-boot:run", "org.codehaus.plexus.classworlds.launcher.Launcher", Wrapper, "", ""},
		{"/usr/bin/bash", "-bash", "bash", Shell, "", ""},
		{"/usr/bin/bash", "bash|--norc|-i", "bash", Shell, "", ""},
		{"/usr/bin/bash", "bash|-o|pipefail|run.sh", "run.sh", Script, "", "pipefail"},
		{"/usr/bin/dash", "sh|-ec|orders", "sh", Script, "", "orders"},
		{"/usr/local/go/bin/go", "go|run|.", "go", Wrapper, "", ""},
		{"/usr/sbin/sshd", "sshd: deploy@pts/0", "sshd", Login, "", "0"},
		{"/usr/bin/python3.11", "/usr/bin/python3|/usr/bin/supervisord|-n", "supervisord", Supervisor, "", ""},
	} {
		p := launch(c.exe, c.line)
		if p.Name() != c.name || p.Kind() != c.kind {
			t.Errorf("%q is %q of kind %d, want %q of kind %d", c.line, p.Name(), p.Kind(), c.name, c.kind)
		}
		for _, name := range strings.Fields(c.name + " " + c.also) {
			if !p.Is(name) {
				t.Errorf("%q is not matched by %q", c.line, name)
			}
		}
		for _, name := range strings.Fields(c.not) {
			if p.Is(name) {
				t.Errorf("%q is matched by %q", c.line, name)
			}
		}
	}
}

func TestSignalsReadAsTyped(t *testing.T) {
	for _, text := range []string{"TERM", "term", " SigTerm ", "15", "-TERM"} {
		if sig, err := ParseSignal(text); sig != TERM {
			t.Errorf("%q is %v, %v", text, sig, err)
		}
	}
	for _, text := range []string{"", "0", "-15", "65", "SIG", "TERMINATE"} {
		if sig, err := ParseSignal(text); err == nil {
			t.Errorf("%q is %v", text, sig)
		}
	}
}

func FuzzNames(f *testing.F) {
	f.Add("/bin/sh", "sh|-o")
	f.Add("/usr/bin/python3", "python3|-m")
	f.Add("", ": x")
	f.Fuzz(func(t *testing.T, exe, line string) {
		p := launch(exe, line)
		if p.Kind(); p.Is("") || p.Program() != "" && !p.Is(p.Name()) {
			t.Errorf("%q is not matched by its own name %q", line, p.Name())
		}
	})
}

func FuzzSelectors(f *testing.F) {
	for _, seed := range []string{"4388", ":53/udp", "-1", "orders", "\ufeff12\r\n", "+0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := ParseSelector(text); err == nil && (s.PID < 0 || s.Port.Number > 65535 || s == Selector{}) {
			t.Errorf("%q selects %+v", text, s)
		}
		if pid, err := parsePidfile([]byte(text)); err == nil && pid <= 0 {
			t.Errorf("a pidfile of %q names %d", text, pid)
		}
		if sig, err := ParseSignal(text); err == nil && (sig <= 0 || sig > lastSignal) {
			t.Errorf("%q is signal %d", text, sig)
		}
	})
}
