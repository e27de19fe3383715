package stop

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestMain(m *testing.M) { proctest.Main(m) }

// TestScripts runs each script by itself, since they select by name.
func TestScripts(t *testing.T) {
	scripts, _ := filepath.Glob(filepath.Join(e2e.Root(), "testdata", "scripts", "*.txt"))
	bin := filepath.Dir(e2e.Binary(t))
	for _, script := range scripts {
		t.Run("", func(t *testing.T) {
			testscript.Run(t, testscript.Params{
				Files: []string{script},
				Setup: func(env *testscript.Env) error {
					env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
					env.Setenv("XDG_STATE_HOME", env.WorkDir)
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){"refuses": refuses},
			})
		})
	}
}

// refuses EXIT CAUSE ARG... requires that exit code, and one line with the cause followed by a hint.
func refuses(ts *testscript.TestScript, _ bool, args []string) {
	exit, _ := errors.AsType[*exec.ExitError](ts.Exec("softstop", args[2:]...))
	said := ts.ReadFile("stderr")
	if exit == nil || strconv.Itoa(exit.ExitCode()) != args[0] || ts.ReadFile("stdout") != "" ||
		!regexp.MustCompile(`^softstop: .*`+args[1]+`.*\nhint: .+\n$`).MatchString(said) {
		ts.Fatalf("got %v and %q", exit, said)
	}
}
