package stress

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
)

// worksOrRefuses reports whether the stop was carried out.
func (c *cast) worksOrRefuses(k *call, cause string) bool {
	c.t.Helper()
	if c.run(k).exit() == event.ExitRefused {
		c.refused(k, cause)
		return false
	}
	c.audit(k)
	return true
}

const outOfDescriptors = "ulimit -n"

func TestThousandTargetsWith1024Descriptors(t *testing.T) {
	for name, each := range map[string]tree{
		"alone":        {{term: exits, drain: stays}},
		"with a child": {{term: exits, drain: stays}, {depth: 1, term: exits}},
	} {
		t.Run(name, func(t *testing.T) {
			c := assemble(t, slices.Repeat([]tree{each}, 1000), nil)
			c.descriptors = 1024
			t.Log("carried out:", c.worksOrRefuses(c.command("--all", c.name), outOfDescriptors))
		})
	}
}

// The dangerous limits are those that let the plan through and run out later.
func TestEveryLimitOfDescriptors(t *testing.T) {
	trees := randomTrees(random(0), 12, false)
	trees[0] = tree{{term: forks, drain: stays}}
	rounds(t, 24, func(t *testing.T, i int, _ *rand.Rand) {
		c := assemble(t, trees, nil)
		c.descriptors = 12 + i*i/4 + i
		if !c.worksOrRefuses(c.command("--all", c.name), outOfDescriptors) && i == 23 {
			t.Errorf("%d descriptors should be enough", c.descriptors)
		}
	})
}

func TestFullDiskUnderTheHistory(t *testing.T) {
	proctest.NeedNamespaces(t)
	for name, free := range map[string]int{"from the start": 0, "half way": 8 << 10} {
		t.Run(name, func(t *testing.T) {
			const size = 64 << 10
			disk := proctest.Dir(t)
			proctest.Must(t, unix.Mount("tmpfs", disk, "tmpfs", 0, "size="+strconv.Itoa(size)))
			defer func() { proctest.Must(t, unix.Unmount(disk, unix.MNT_DETACH)) }()
			proctest.Must(t, os.WriteFile(filepath.Join(disk, "filler"), make([]byte, size-free), 0o600))
			c := assemble(t, randomTrees(random(free), 50, false), nil)
			k := c.command("--all", c.name)
			k.Env = append(k.Env, "XDG_STATE_HOME="+disk)
			c.audit(c.run(k))
			if said := k.stdout.String() + k.stderr.String(); !strings.Contains(said, "not recorded in the history") {
				t.Errorf("nothing says that the history was lost: %s", &k.stderr)
			}
		})
	}
}

func TestHiddenProcesses(t *testing.T) {
	proctest.NeedNamespaces(t)
	nobody := proctest.Nobody(t)
	hide := func(t *testing.T, level string) {
		// This /proc belongs to the test's own namespaces.
		proctest.Must(t, unix.Mount("proc", "/proc", "proc", unix.MS_REMOUNT|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "hidepid="+level))
	}
	defer hide(t, "0")
	for _, level := range []string{"1", "2"} {
		hide(t, level)
		t.Run("own/hidepid="+level, func(t *testing.T) {
			c := assemble(t, randomTrees(random(0), 30, false), nobody)
			c.audit(c.run(c.command("--all", c.name)))
		})
		// A process that has changed its user, or guards its secrets, is hidden even from its own user.
		t.Run("hidden child/hidepid="+level, func(t *testing.T) {
			c := assemble(t, []tree{{{term: exits}, {depth: 1, term: exits, private: 1}}}, nobody)
			c.worksOrRefuses(c.command(c.name), "hid")
		})
		t.Run("another's/hidepid="+level, func(t *testing.T) {
			c := assemble(t, []tree{{{term: exits}}}, nil)
			c.user = nobody
			c.refused(c.run(c.command(strconv.Itoa(c.mains[0]))), "hidden")
			c.refused(c.run(c.command(c.name, "--user", "root", "--if-running")), "hidden")
			if k := c.run(c.command(c.name)); k.exit() != event.ExitNoMatch || !strings.Contains(k.stderr.String(), "hidepid") {
				t.Errorf("exit code %d, want no match and a word of hidepid: %s", k.exit(), &k.stderr)
			}
			c.untouched()
		})
	}
}
