package supervisor

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"softstop.example/softstop/proc/inside"
)

// runit is the one supervisor that can be told not to respawn without being told to stop. So its services get the
// same signals and times as any other process.
func (x *target) runit(at int) (*Control, error) {
	runsv, child := x.line[at], x.line[at-1]
	user, dir := operator(runsv), runsv.Cwd()
	state := func(dir string) (stat string, pid int) {
		text, _ := inside.View{User: user}.ReadFile(dir+"/supervise/stat", 256)
		number, _ := inside.View{User: user}.ReadFile(dir+"/supervise/pid", 32)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(number)))
		return string(text), pid
	}
	name := filepath.Base(runsv.Args()[len(runsv.Args())-1])
	if dir != "" {
		name = filepath.Base(dir)
		if _, pid := state(dir + "/log"); pid == child.PID {
			dir, name = dir+"/log", name+"/log"
		}
	}
	s := service{name: "runit service " + name, restarts: always, reach: x.reachOf(at - 1), delay: slowestRespawn}
	s.byHand, s.comeback = sudo(runsv)+line("sv", "down", name), x.successor(at, s.name)

	var sv *tool
	stat, pid := state(dir)
	switch exe := filepath.Base(runsv.Exe()); {
	case dir == "" || pid == 0:
		s.unusable = errors.New("its state cannot be read as this user")
	case pid != child.PID || !strings.HasPrefix(stat, "run") || exe != "runsv" && exe != "busybox":
		return nil, nil // a finish or control script
	default:
		sv, s.unusable = findTool("sv", user, besides(runsv)...)
		s.byHand = sudo(runsv) + line("sv", "down", dir)
		s.comeback = func() string {
			if stat, pid := state(dir); strings.HasPrefix(stat, "run") && pid != child.PID && pid != 0 {
				return cameBack(s.name, pid)
			}
			return ""
		}
	}
	if s.start = sv.with("up", dir); strings.Contains(stat, "want down") || strings.Contains(stat, "want exit") {
		s.restarts = never
	}
	if sv == nil || s.restarts == never || s.reach == contained {
		return s.control(x.main, x.spared)
	}
	return &Control{
		Name: s.name, Hold: sv.with("once", dir), Unhold: s.start, Start: s.start, Respawn: glance, comeback: s.comeback,
		// sv does not wait for runsv, and with -v it looks only every 420 ms.
		held: func() bool {
			stat, _ := state(dir)
			return strings.Contains(stat, "down")
		},
	}, nil
}
