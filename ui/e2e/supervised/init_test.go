package supervised

import (
	"os"
	"testing"

	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestInitStartsAUnitThroughSystemdAndItsProfileStillStopsIt(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	u := a.unit(proctest.Need(t, "memcached")+" -l 127.0.0.1 -p $PORT -e $DIR/items", "User=nobody", "Restart=always", "SendSIGKILL=no")
	e2e.Start(t, a.command("init")).Exits(0)
	stack := func(verb string) {
		cmd := e2e.Command(t, verb, "--stack")
		cmd.Dir = a.dir
		e2e.Start(t, cmd).Exits(0)
	}
	stack("stop")
	proctest.Equal(t, "the unit", u.Show("ActiveState"), "inactive")
	_, err := os.Stat(a.dir + "/items.meta")
	proctest.Must(t, err)
	stack("start")
	proctest.Equal(t, "the unit", u.Show("ActiveState"), "active")
}
