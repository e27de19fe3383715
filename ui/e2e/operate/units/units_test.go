// Package units tests names, status and logs under a real systemd.
package units

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/supervisor/supervisortest"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestMain(m *testing.M) { supervisortest.Main(m) }

// source leaves an orphan in its unit, and prints a second line once the file that it is given is there.
const source = `import os, sys, time
name = os.path.basename(sys.argv[1])
os.system("sleep 600 &")
print(name, "is up")
while not os.path.exists(sys.argv[1]):
    time.sleep(0.01)
print(name, "rings \a")
time.sleep(600)
`

func TestAUnitIsAServiceWithItsNameAndItsJournal(t *testing.T) {
	system, dir := supervisortest.Systemd(t), proctest.Dir(t)
	python := proctest.Need(t, "/usr/bin/python3")
	proctest.Must(t, os.WriteFile(dir+"/main.py", []byte(source), 0o644))
	for _, name := range []string{"orders", "billing"} {
		unit := system.Add(name+".service", fmt.Sprintf("[Service]\nExecStart=%s -u %s/main.py %s/%s", python, dir, dir, name))
		system.Ctl("start", unit.Name)
		proctest.Eventually(t, name+" has written to the journal", func() bool {
			out, _ := e2e.Command(t, "logs", name).Output()
			return strings.Contains(string(out), name+" is up\n")
		})
	}
	var names []string
	for line := range strings.Lines(e2e.Run(t, 0, "status").Stdout()) {
		names = append(names, strings.Fields(line)[0])
	}
	proctest.Equal(t, "the first column", strings.Join(names, " "), "NAME billing orders")

	follow := e2e.Start(t, e2e.Command(t, "logs", "-f", "-n1", "orders")).AwaitStdout("\n")
	for _, name := range []string{"billing", "orders"} {
		proctest.Must(t, os.WriteFile(dir+"/"+name, nil, 0o644))
	}
	follow.AwaitStdout(`orders rings \x07` + "\n").Says("the journal of orders.service")
	if out := follow.Stdout(); strings.Contains(out, "billing") || strings.Count(out, "rings") != 1 {
		t.Errorf("it has printed %q", out)
	}
}
