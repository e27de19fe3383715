package config

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

func readText(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func mustParse(t testing.TB, source string) *File {
	t.Helper()
	f, err := Parse("/srv/softstop.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestEveryKey(t *testing.T) {
	clean := readText(t, "testdata/full.yaml")
	usr2 := StageRules{Actions: []Action{{Signal: proc.USR2}}, Timeout: new(30 * time.Second)}
	plain := Ready{Timeout: time.Minute}
	want := []*Service{{
		Name: "gateway", Selector: proc.Selector{Pidfile: "/srv/run/nginx.pid"}, Profile: "nginx", Dir: "/srv", Ready: plain,
		Hosts: []string{"web-1", "admin@web-2"}, Elsewhere: true, DependsOn: []string{"orders", "billing"},
		Rules: Rules{Drain: StageRules{Until: NoConnections, Limit: new(time.Minute), Actions: []Action{
			{HTTP: &HTTP{Method: "POST", URL: "http://127.0.0.1:9000/leave"}},
			{HTTP: &HTTP{Method: "PUT", URL: "http://127.0.0.1:9000/state", Body: "down", Headers: map[string]string{"Content-Type": "text/plain"}}},
			{Exec: "sleep 2"},
			{Signal: proc.QUIT},
		}}},
	}, {
		Name: "orders", Selector: proc.Selector{Name: "orders.jar", User: "app"}, DependsOn: []string{"db"},
		Start: "java -jar orders.jar", Dir: "/srv/orders", Log: "/var/log/orders.log",
		Env:   map[string]string{"VERSION": "1.10", "DEBUG": "true", "EMPTY": ""},
		Ready: Ready{HTTP: &HTTP{Method: "GET", URL: "http://127.0.0.1:8081/ready"}, Timeout: 90 * time.Second},
		Rules: Rules{Drain: usr2, Terminate: StageRules{Actions: []Action{{Signal: proc.TERM}}}, Kill: KillAuto},
	}, {
		Name: "billing", Selector: proc.Selector{Match: regexp.MustCompile(`billing-\d+\.jar`), User: "app"}, Dir: "/srv",
		Ready: Ready{Port: proc.Port{Number: 8082}, Timeout: time.Minute}, Rules: Rules{Drain: usr2, Kill: KillNever},
	}, {
		Name: "db", Selector: proc.Selector{Port: proc.Port{Number: 5432}}, Dir: "/srv", Ready: plain,
		Rules: Rules{Role: Store, Drain: StageRules{None: true}},
	}}
	for _, source := range []string{
		clean,
		"\ufeff" + strings.ReplaceAll(clean, "\n", "  \r\n"),
		"---\n" + clean + "---\n",
		strings.NewReplacer("30s", "30", "USR2", "SigUsr2", "none", "None", "store", "STORE", "5432", "':5432/tcp'", "1m", "60 S").Replace(clean),
	} {
		f := mustParse(t, source)
		same(t, f.Services, want)
		postgres, base := f.Profiles[0], BuiltinNamed("postgres")
		same(t, postgres.Terminate, StageRules{Actions: []Action{{Signal: proc.INT}}, Timeout: new(time.Hour)})
		same(t, postgres.Drain, base.Drain)
		same(t, postgres.Role, Store)
		same(t, f.Profiles[1].Harmful, map[proc.Signal]string{proc.HUP: "drops the index"})
	}
}

// mistakes are files that the reader refuses. The schema must refuse those that are marked.
var mistakes = []struct {
	schema             bool
	source, text, hint string
}{
	{true, "servces: {}", `1:1: unknown key "servces" in the file`, `did you mean "services"`},
	{true, "services:\n  a:\n    port: 1\n    depends-on: b", `4:5: unknown key "depends-on" in service a`, `"depends_on"`},
	{true, "services: {a: {prot: 1}}", "1:16: unknown key", `"port"`},
	{true, "services: {a: {port:80}}", "unknown key", "space after the colon"},
	{true, "services: {a: {port: 1, ready: 8080}}", "ready takes keys and values", "the keys are exec, http, port, timeout"},
	{true, "services: [a]", "1:11: services takes keys and values, not a list", ""},
	{true, "services: {a: }", "service a has no value", ""},
	{true, "services: {a: {user: app}}", "1:12: service a does not say how to find", ""},
	{true, "services: {8080: {port: 1}}", "read as a PID or a port", ""},
	{true, "services: {':80': {port: 1}}", "read as a PID or a port", ""},
	{true, "services: {../a: {port: 1}}", "cannot be the name", ""},
	{true, "services: {a: {port: 70000}}", `1:22: "70000" is not a port`, ""},
	{true, "services: {a: {match: ''}}", "match is empty", ""},
	{true, "services: {a: {pidfile: ~/pid}}", "not expanded", ""},
	{true, "services: {a: {port: 1, hosts: [-oProxyCommand=x]}}", "1:33: the host", ""},
	{true, "services: {a: {port: 1, hosts: 'a, b'}}", "not one host", "list"},
	{true, "services: {a: {port: 1, hosts: []}}", "hosts is empty", ""},
	{true, "services: {a: {port: 1, start: [java, -jar]}}", "start takes one value, not a list", ""},
	{true, "services: {a: {port: 1, env: [A=b]}}", "env takes keys and values", ""},
	{true, "services: {a: {port: 1, kill: nevr}}", "unknown kill policy", `"never"`},
	{true, "services: {a: {port: 1, terminate: sigkill}}", "KILL cannot", ""},
	{true, "services: {a: {port: 1, terminate: {until: idle}}}", "takes no until", ""},
	{true, "services: {a: {port: 1, drain: 30s}}", "unknown signal", "{timeout: 30s}"},
	{true, "services: {a: {port: 1, drain: []}}", "no actions", ""},
	{true, "services: {a: {port: 1, drain: [{}]}}", "an action is empty", ""},
	{true, "services: {a: {port: 1, drain: {signal: 15, exec: x}}}", "cannot be given together", "actions"},
	{true, "services: {a: {port: 1, drain: {timeout: -1}}}", "negative", ""},
	{true, "services: {a: {port: 1, drain: {http: 'localhost:80/x'}}}", "not an http or https URL", ""},
	{true, "services: {a: {port: 1, ready: {port: 1, exec: x}}}", "cannot be given together", ""},
	{false, "services: {a: {port: 1, drain: 30}}", "30 could be a signal or a time", "timeout"},
	{false, "services: {a: {port: 1, ready: {timeout: 0}}}", "no time", ""},
	{false, "services: {a: {match: '('}}", "bad pattern", ""},
	{false, `services: {a: {match: "a\d"}}`, "not valid YAML", "single quotes"},
	{false, `services: {a: {process: "a\e[2J"}}`, "control character", ""},
	{false, "services:\n  a:\n    port: 1\n    start: !pgrep a", "4:12: start starts with", "quotes"},
	{false, "services:\n  a:\n    port: 1\n    start: ! pgrep a", "4:12: start starts with", "quotes"},
	{false, "services: {a: {port: 1, start: sleep\u00a02}}", "no-break space", ""},
	{false, "services:\n  a:\u00a01\n  b: 1", "not valid YAML", "no-break"},
	{false, "services:\n\ta: {}", "2:1: not valid YAML", "tabs"},
	{false, "services:\n  a: {port: 1}\n  a: {port: 2}", `3:3: "a" is given twice, first on line 2`, ""},
	{false, "services: {}\n---\nservices: {}", "3:1: a second document", ""},
	{false, "services: {a: {port: 1, profile: ngnix}}", "1:34: there is no profile", `"nginx"`},
	{false, "profiles: {postgress: {kill: never}}", "applies to nothing", `"postgres"`},
	{false, "profiles: {a: {process: a, drain: {until: idle}}}", "does not say what idle is", ""},
	{false, "services: {cache: {port: 1}, b: {port: 2, depends_on: cahce}}", `1:55: b depends on "cahce"`, `did you mean "cache"`},
	{false, "services: {a: {port: 1, depends_on: b}, b: {port: 2, depends_on: c}, c: {port: 3, depends_on: b}}", "circle: b -> c -> b", ""},
	{false, "services: &a {<<: *a}", "merge", ""},
	{false, "#" + strings.Repeat("x", maxBytes), "larger than 256 KiB", ""},
	{false, "x-a: " + strings.Repeat("[", 100_000), "not valid YAML", ""},
	{false, "services: {a: {match: '" + strings.Repeat("a{1000}", 200) + "'}}", "patterns are too large", ""},
	{false, bomb(), "once its aliases are expanded", ""},
	{false, "services:\n" + repeat(maxEntries+1, "  s%d: {port: 1}\n"), "over 1000 services", ""},
}

func repeat(n int, format string) (text string) {
	for i := range n {
		text += fmt.Sprintf(format, i)
	}
	return text
}

func bomb() string {
	text := "x-0: &a0 {port: 1}\n"
	for i := range 12 {
		text += fmt.Sprintf("x-%d: &a%[1]d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	return text + "services: {a: *a12}"
}

func TestMistakes(t *testing.T) {
	for _, c := range mistakes {
		_, err := Parse("./softstop.yaml", []byte(c.source))
		if err == nil {
			t.Errorf("%.80q is accepted", c.source)
		} else if e := fault.Of(err); !strings.HasPrefix(e.Text, "softstop.yaml:") || !strings.Contains(e.Text, c.text) || !strings.Contains(e.Hint, c.hint) || e.Hint == "" {
			t.Errorf("%.80q:\ngot  %s (%s)\nwant %s (%s)", c.source, e.Text, e.Hint, c.text, c.hint)
		}
	}
}

func TestAFileIsAcceptedExactlyWhenItHasNoCycle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const n = 6
		var reaches [n][n]bool
		source := "services:\n"
		for from := range n {
			source += fmt.Sprintf("  s%d: {port: 1, depends_on: [", from)
			for _, to := range rapid.SliceOfN(rapid.IntRange(0, n-1), 0, 2).Draw(t, "needs") {
				source, reaches[from][to] = source+fmt.Sprintf("s%d,", to), true
			}
			source += "]}\n"
		}
		cyclic := false
		for via := range n {
			for from := range n {
				for to := range n {
					reaches[from][to] = reaches[from][to] || reaches[from][via] && reaches[via][to]
				}
				cyclic = cyclic || reaches[from][from]
			}
		}
		if _, err := Parse("f", []byte(source)); (err != nil) != cyclic {
			t.Fatalf("%s%v", source, err)
		}
	})
}

func TestLookUp(t *testing.T) {
	var none *File
	f := mustParse(t, readText(t, "testdata/full.yaml"))
	same(t, []*Service{none.Service("db"), f.Service("DB"), f.Service("db")}, []*Service{nil, nil, f.Services[3]})
	same(t, []string{none.Suggest("db"), f.Suggest("DB"), f.Suggest("oders"), f.Suggest("dd"), f.Suggest("nginx")}, []string{"", "db", "orders", "", ""})
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "10": 10 * time.Second, " 1.5 ": 1500 * time.Millisecond, "10 S": 10 * time.Second, "2m": 2 * time.Minute, "1m 30s": 90 * time.Second,
		"": -1, "-1": -1, "NaN": -1, "inf": -1, "1e3": -1, "1,5": -1, "1 30s": -1, "1m30": -1, "169h": -1, "99999999999999": -1,
	} {
		if got, err := ParseDuration(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
}

func TestOver(t *testing.T) {
	term, quit, second, minute := []Action{{Signal: proc.TERM}}, []Action{{Signal: proc.QUIT}}, new(time.Second), new(time.Minute)
	base := StageRules{Actions: term, Until: NoConnections, Limit: second, Timeout: minute}
	for _, c := range [][3]StageRules{
		{{}, base, base},
		{{Timeout: second}, base, {Actions: term, Until: NoConnections, Limit: second, Timeout: second}},
		{{Actions: quit}, base, {Actions: quit, Timeout: minute}},
		{{None: true}, base, {None: true, Timeout: minute}},
		{{Timeout: second}, {None: true}, {None: true, Timeout: second}},
		{{Until: Idle}, {None: true}, {Until: Idle}},
	} {
		same(t, Rules{Drain: c[0]}.Over(Rules{Drain: c[1]}).Drain, c[2])
	}
	lower := Rules{Role: Store, Kill: KillNever, Harmful: map[proc.Signal]string{proc.HUP: "a", proc.INT: "b"}}
	same(t, Rules{Role: App, Harmful: map[proc.Signal]string{proc.INT: "c"}}.Over(lower),
		Rules{Role: App, Kill: KillNever, Harmful: map[proc.Signal]string{proc.HUP: "a", proc.INT: "c"}})
	same(t, lower.Harmful[proc.INT], "b")
}

func FuzzParse(f *testing.F) {
	f.Add(readText(f, "testdata/full.yaml"))
	for _, c := range mistakes {
		if len(c.source) < 2000 {
			f.Add(c.source)
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		file, err := Parse("f", []byte(source))
		if err != nil {
			if e := fault.Of(err); e.Hint == "" || strings.ContainsFunc(e.Text+e.Hint, unicode.IsControl) {
				t.Fatalf("%q (%q)", e.Text, e.Hint)
			}
			return
		}
		for _, s := range file.Services {
			if selector, _ := proc.ParseSelector(s.Name); selector.Name != s.Name {
				t.Errorf("%q cannot be selected", s.Name)
			}
			if slices.ContainsFunc(s.DependsOn, func(name string) bool { return file.Service(name) == nil }) {
				t.Errorf("%s depends on %q", s.Name, s.DependsOn)
			}
		}
	})
}
