package engine

import (
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
)

// mirror is what a watch has been told of another softstop's stop.
type mirror struct {
	// begun is set once that one's stages are shown, in place of those that the target gives away.
	begun  bool
	result *event.Result
}

// mirrorStage shows a stage of the other softstop. Its deadline is not the watch's own.
func (r *runner) mirrorStage(stage event.Countdown) {
	if r.Stage.Name == "" {
		r.began = time.Now()
	}
	r.mirror.begun, r.phase = true, ""
	r.Stage = policy.Stage{Name: stage.Stage}
	r.emit(stage)
	r.tell()
}

// watch follows a shutdown that something else drives.
func (r *runner) watch() event.Result {
	end := r.await(func() bool {
		if seen := r.stageSeen(); seen != r.Stage.Name {
			if r.Stage.Name == "" {
				r.began = time.Now()
			}
			r.show(policy.Stage{Name: seen}, policy.Say("begun elsewhere"), time.Time{})
		}
		return r.life.Gone()
	})
	if end != finished {
		return r.leave(event.Aborted, "it is still running")
	}
	return r.verdict()
}

// stageSeen is the stage that a watched target shows itself to be in.
func (r *runner) stageSeen() report.Stage {
	orphansRemain := !r.life.Main && r.life.Others > 0
	switch {
	case orphansRemain || r.phase.Reached(report.PhaseTerminating):
		return report.Terminate
	case r.Stage.Name == "" && r.phase.Reached(report.PhaseDraining):
		return report.Drain
	}
	return r.Stage.Name
}
