package supervisor

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"softstop.example/softstop/proc/inside"
)

// runitService is a service's folder, in which runsv keeps its state.
type runitService struct {
	view inside.View
	dir  string
}

// stat is as in "run, want down".
func (r runitService) stat() string {
	text, _ := r.view.ReadFile(r.dir+"/supervise/stat", 256)
	return string(text)
}

func (r runitService) pid() int {
	text, _ := r.view.ReadFile(r.dir+"/supervise/pid", 32)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid
}

// runs reports whether the process is the service, and not its finish script.
func (r runitService) runs() bool { return strings.HasPrefix(r.stat(), "run") }

func (r runitService) isWantedDown() bool {
	stat := r.stat()
	return strings.Contains(stat, "want down") || strings.Contains(stat, "want exit")
}

// runit is the one supervisor that can be told not to respawn without being told to stop. So its services get the
// same signals and times as any other process.
func (l *lineage) runit(at int) (*Control, error) {
	runsv, child := l.line[at], l.line[at-1]
	r := runitService{inside.View{User: operator(runsv)}, runsv.Cwd()}
	name := filepath.Base(r.dir)
	log := runitService{r.view, r.dir + "/log"}
	if r.dir == "" {
		name = filepath.Base(runsv.Args()[len(runsv.Args())-1])
	} else if log.pid() == child.PID {
		r, name = log, name+"/log"
	}
	s := l.serviceAt(at-1, "runit service "+name)
	s.restarts, s.watch = always, slowestRespawn
	if r.dir == "" || r.pid() == 0 {
		s.unusable = errors.New("its state cannot be read as this user")
		s.byHand, s.comeback = sudo(runsv)+line("sv", "down", name), l.successor(at, s.name)
		return l.control(s)
	}
	exe := filepath.Base(runsv.Exe())
	isRunsv := exe == "runsv" || exe == "busybox"
	if !isRunsv || r.pid() != child.PID || !r.runs() {
		return nil, nil
	}

	if r.isWantedDown() {
		s.restarts = never
	}
	var sv *tool
	sv, s.unusable = findTool("sv", r.view.User, besides(runsv)...)
	s.start, s.byHand = sv.with("up", r.dir), sudo(runsv)+line("sv", "down", r.dir)
	s.comeback = func() string {
		if pid := r.pid(); pid != 0 && pid != child.PID && r.runs() {
			return cameBack(s.name, pid)
		}
		return ""
	}
	if s.reach == launched {
		// "once" would stay on a launcher that turns out to be a service of its own.
		s.stop = sv.with("-w", "10", "down", r.dir)
	}
	if sv == nil || s.restarts == never || s.reach >= launched {
		return l.control(s)
	}
	c := l.newControl(s)
	c.Once, c.UndoOnce, c.Start, c.Respawn = sv.with("once", r.dir), s.start, s.start, shortWatch
	// sv does not wait for runsv, and with -v it looks only every 420 ms.
	c.onceInForce = func() bool { return strings.Contains(r.stat(), "down") }
	return c, nil
}
