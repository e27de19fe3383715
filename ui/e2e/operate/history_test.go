package operate

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestTheHistoryByServiceByTimeAndByFailure(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", proctest.Dir(t))
	const deaf = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)\n" + server
	e2e.Run(t, 4, "stop", "--term-timeout=0.1", pid(python(t, "orders.py", server)), pid(python(t, "billing.py", deaf)))
	between := time.Now().Format(time.RFC3339Nano)
	// A record's first line names only its first twenty targets.
	crowd := []string{"stop"}
	for range 22 {
		crowd = append(crowd, pid(proctest.Start(t, exec.Command("sleep", "600"))))
	}
	e2e.Run(t, 0, append(crowd, pid(python(t, "z/zeta.py", server)), pid(python(t, "y/zeta.py", server)))...)
	e2e.Run(t, 0, "stop", pid(python(t, "billing.py", server)))

	for query, want := range map[string]int{
		"":                              3,
		"billing.py":                    2,
		"billing.py --failed":           1,
		"billing.py --since " + between: 1,
		"orders.py":                     1,
		"orders.py --failed":            0,
		"zeta.py":                       1,
		"zeta.py:y":                     1,
		"--failed":                      1,
		"--failed --since " + between:   0,
		"--since 1h -n 2":               2,
	} {
		out := e2e.Run(t, 0, strings.Fields("history --json "+query)...).Stdout()
		proctest.Equal(t, "the runs of "+strconv.Quote(query), strings.Count(out, "\n"), want)
	}
	e2e.Run(t, 0, "history", "billing.py").Says("billing.py killed after", "billing.py stopped")
	e2e.Run(t, 0, "history", "last", "--failed").Says("sent KILL")
	e2e.Run(t, 1, "history", "billing").Says("no run of")
}
