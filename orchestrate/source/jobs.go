package source

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/procfs"
)

// Jobs is the source for the jobs that a worker has in hand, counted as its profile says.
type Jobs struct {
	rules   policy.Jobs
	main    *proc.Process
	members func() []*proc.Process
	poller  poller

	mu    sync.Mutex
	stage report.Stage
	// asked is set once it has been told to take no more jobs, and forks once it has been seen with a child.
	asked, forks bool
	inHand       int
	shown        report.Pool
	// cutsAt is when the worker gives its jobs up, and atCut how many it had at the last look before that.
	cutsAt time.Time
	atCut  int
}

// NewJobs takes a first look, since the first signal may cut the jobs before there is time for another.
func NewJobs(rules policy.Jobs, main *proc.Process, members func() []*proc.Process) *Jobs {
	j := &Jobs{rules: rules, main: main, members: members}
	j.look()
	return j
}

func (j *Jobs) look() {
	members := j.members()
	if len(members) == 0 {
		return
	}
	var n int
	if j.rules.Title != nil {
		n = j.countTitles(members)
	} else {
		n = j.countChildren(members)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.forks = j.forks || len(members) > 1
	// A worker that runs its jobs in threads shows only that it has yet to exit.
	if j.rules.Title == nil && !j.forks && j.asked {
		n = 1
	}
	if j.stage != report.Kill {
		j.inHand = n
	}
	if j.cutsAt.IsZero() || time.Now().Before(j.cutsAt) {
		j.atCut = n
	}
}

func (j *Jobs) countTitles(members []*proc.Process) (total int) {
	for _, p := range members {
		switch found := j.rules.Title.FindStringSubmatch(p.Again().Command()); len(found) {
		case 0:
		case 1:
			total++
		default:
			n, _ := strconv.ParseUint(found[1], 10, 16)
			total += int(n)
		}
	}
	return total
}

func (j *Jobs) countChildren(members []*proc.Process) (busy int) {
	for _, p := range members {
		if p.Stat().PPID != j.main.PID {
			continue
		}
		// The idle process of a pool waits on the pipe that brings its jobs.
		channel, _ := procfs.Read(p.PID, "wchan", nil)
		hasChild := slices.ContainsFunc(members, func(other *proc.Process) bool { return other.Stat().PPID == p.PID })
		if hasChild || !strings.Contains(string(channel), "pipe_") {
			busy++
		}
	}
	return busy
}

// Follow implements engine.Source.
func (j *Jobs) Follow(changed func()) {
	j.poller.start(0, firstLook, func() {
		j.look()
		changed()
	})
}

// Tell implements engine.Source.
func (j *Jobs) Tell(now engine.Situation) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stage = now.Stage.Name
	j.asked = j.asked || j.stage == report.Drain || j.stage == report.Terminate
	if j.stage == report.Terminate && j.cutsAt.IsZero() && j.rules.CutAfter != nil {
		j.cutsAt = time.Now().Add(*j.rules.CutAfter)
	}
}

// Take implements engine.Source. The jobs show as a pool.
func (j *Jobs) Take() (news engine.News) {
	j.mu.Lock()
	defer j.mu.Unlock()
	pool := report.Pool{Name: "jobs", State: report.Draining, Active: int64(j.inHand)}
	if j.inHand == 0 {
		pool.State = report.Done
	}
	if j.asked && pool != j.shown {
		j.shown = pool
		news.Events = append(news.Events, event.Pool(pool))
	}
	return news
}

// Meets implements engine.Source. A worker with no job may yet have to put its prefetched ones back.
func (j *Jobs) Meets(config.Condition) bool { return false }

// Busy says how many jobs are in hand, as of the last look.
func (j *Jobs) Busy() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.inHand == 0 {
		return nil
	}
	return []string{"it still has " + words.Count(j.inHand, "job") + " in hand"}
}

// Settle implements engine.Source.
func (j *Jobs) Settle(_ context.Context, gone bool) engine.Account {
	j.poller.stop()
	account := engine.Account{Saw: []event.Source{event.SawJobs}}
	if !gone {
		account.Busy = j.Busy()
		return account
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	cut := 0
	switch {
	case !j.cutsAt.IsZero() && !time.Now().Before(j.cutsAt):
		cut = j.atCut
	case j.stage == report.Kill && j.asked:
		cut = j.inHand
	}
	j.inHand = cut
	if cut > 0 {
		account.Cut = []event.Loss{event.JobsCut(cut)}
	}
	return account
}
