package event

import (
	"fmt"

	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/words"
)

// Loss is work that a stop has cost. The functions of this file make them all, so each is worded once.
type Loss struct {
	Kind  LossKind `json:"kind"`
	Count int      `json:"count"`
	Text  string   `json:"text"`
}

// LossKind says what a loss counts.
type LossKind string

// The kinds of loss.
const (
	LostRequests LossKind = "requests"
	LostTasks    LossKind = "tasks"
	LostHook     LossKind = "hook"
	LostCrash    LossKind = "crash"
	LostExit     LossKind = "exit"
	LostKill     LossKind = "kill"
)

// RequestsCut is the loss of clients that got no whole answer: those that had been accepted, and those in the queue.
func RequestsCut(accepted, queued int) Loss {
	text := "it cut " + words.Count(accepted+queued, "request")
	if queued > 0 {
		text += fmt.Sprintf(" (%d in its accept queue)", queued)
	}
	return Loss{LostRequests, accepted + queued, text}
}

// TasksDropped is the loss of a pool that is stuck, or has given up tasks.
func TasksDropped(pool report.Pool) Loss {
	dropped := "dropped " + words.Count(int(pool.Dropped), "task")
	if pool.State != report.Stuck {
		return Loss{LostTasks, int(pool.Dropped), "pool " + pool.Name + " " + dropped}
	}
	text := "pool " + pool.Name + " would not end" + words.Aside(pool.Detail)
	if pool.Dropped > 0 {
		text += ", and " + dropped
	}
	return Loss{LostTasks, int(pool.Dropped + max(pool.Active, 1)), text}
}

// TasksLeft is the loss of what a pool had in hand when its process ended.
func TasksLeft(pool report.Pool) Loss {
	n := int(pool.Active + pool.Queued)
	return Loss{LostTasks, n, "pool " + pool.Name + " still held " + words.Count(n, "task")}
}

// JobsCut is the loss of the jobs that a worker had in hand.
func JobsCut(n int) Loss { return Loss{LostTasks, n, "it cut " + words.Count(n, "job")} }

// OrphanCut is the loss of a job that has outlived the main process and the time that it was given.
func OrphanCut(who string) Loss { return Loss{LostTasks, 1, "its job " + who + " ran out of time"} }

// HookUnfinished is the loss of a hook that is in any state but done.
func HookUnfinished(hook report.Hook) Loss {
	how := map[report.State]string{
		report.Pending: "never ran",
		report.Running: "was left unfinished",
		report.Failed:  "failed",
		report.Timeout: "ran out of time",
	}
	return Loss{LostHook, 1, "hook " + hook.Name + " " + how[hook.State] + words.Aside(hook.Detail)}
}

// ActionFailed is the loss of a drain's command or request that has failed.
func ActionFailed(label string, err error) Loss {
	return Loss{LostHook, 1, fmt.Sprintf("%s failed: %v", label, err)}
}

// ActionUnfinished is the loss of a drain's command or request that was still running at the end of the stage.
func ActionUnfinished(label string) Loss { return Loss{LostHook, 1, label + " did not finish"} }

// Crashed is the loss of a process that a signal has ended, unasked.
func Crashed(who string, signal fmt.Stringer) Loss {
	return Loss{LostCrash, 1, who + " was ended by " + signal.String()}
}

// DiedInAttach is the loss of a JVM that has ended between the request to attach and its answer.
func DiedInAttach() Loss { return Loss{LostCrash, 1, "it died while softstop attached to it"} }

// ExitedWithError is the loss of a process whose exit code is not clean.
func ExitedWithError(who string, code int) Loss {
	return Loss{LostExit, 1, fmt.Sprintf("%s exited with code %d", who, code)}
}

// KilledStuck is the loss of the processes that needed KILL. why is what they were waiting for.
func KilledStuck(processes int, why string) Loss { return Loss{LostKill, processes, why} }

// KilledBySupervisor is the loss of a main process that has run out of its supervisor's time.
func KilledBySupervisor(name string) Loss {
	return Loss{LostKill, 1, name + " killed it at its stop timeout"}
}
