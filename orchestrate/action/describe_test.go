package action_test

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

func TestDescribe(t *testing.T) {
	for want, a := range map[[2]string]config.Action{
		{"USR2", "USR2"}: {Signal: proc.USR2},
		{"exec ./dereg.sh --token x", "exec dereg.sh"}:  {Exec: "./dereg.sh --token x"},
		{"POST http://u:xxxxx@h:81/p?k=v", "POST h:81"}: {HTTP: &config.HTTP{Method: "POST", URL: "http://u:pw@h:81/p?k=v"}},
		{"write q to /run/app/fifo", "write to fifo"}:   {FIFO: &config.FIFO{Path: "/run/app/fifo", Text: "q"}},
	} {
		if text, label := action.Describe(a); [2]string{text, label} != want {
			t.Errorf("got %q and %q, want %q", text, label, want)
		}
	}
}

var scripts = []struct {
	text, name string
	alone      bool
}{
	{"java -jar a.jar secret >>log 2>&1", "java", true},
	{`A=secret B="a secret" C='x secret' D=a\ secret E= ./run`, "run", true},
	{"# a secret\n\n\"$JAVA_HOME\"/bin/java \\\n  -Dkey=secret", "java", true},
	{"curl -u secret | tee log", "curl", false},
	{"run secret &", "run", false},
	{"cd /x&&run secret", "cd", false},
	{"first\nsecond", "first", false},
	{"run $(cat secret)", "run", false},
	{"A=$(cat secret) run", "sh", false},
	{"A=`cat secret` run", "sh", false},
	{`A="$(cat "a secret")" run`, "sh", false},
	{"A=${B:-a secret} run", "sh", false},
	{"A=x/secret; run", "sh", false},
	{"A='a secret", "sh", false},
	{`"curl -u x/secret"`, "sh", true},
	{"(run secret)", "sh", false},
	{"f() { run; }; f", "sh", false},
	{"f () { run; }; f", "sh", false},
	{"2>log run", "sh", false},
	{"#secret", "sh", false},
}

func TestReadScript(t *testing.T) {
	for _, want := range scripts {
		if got := action.ReadScript(want.text); got.Name() != want.name || got.Alone != want.alone {
			t.Errorf("%s: got %q, %+v", want.text, got.Name(), got)
		}
	}
}

func FuzzReadScript(f *testing.F) {
	for _, s := range scripts {
		f.Add(s.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := action.ReadScript(text)
		if !strings.HasPrefix(text, got.Before+got.Program) || strings.ContainsAny(got.Name(), "= \t\n") {
			t.Fatalf("%+v", got)
		}
	})
}

func TestAShellReadsStringBack(t *testing.T) {
	word := rapid.StringOf(rapid.RuneFrom([]rune("a '\"\\$`;\n*~#=é-")))
	rapid.Check(t, func(t *rapid.T) {
		arg, value := word.Draw(t, "arg"), word.Draw(t, "value")
		c := action.Command{Dir: "/tmp", Env: []string{"V=" + value}, Argv: append(action.Shell(`printf '%s|' "$PWD" "$V" "$1"`), "sh", arg)}
		if got, err := exec.Command("sh", "-c", c.String()).Output(); string(got) != "/tmp|"+value+"|"+arg+"|" {
			t.Fatalf("%s gave %q, %v", c, got, err)
		}
	})
}
