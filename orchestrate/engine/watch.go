package engine

import (
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
)

// mirror is what a watch has been told of another softstop's stop.
type mirror struct {
	// begun is set once that one's stages are shown, in place of those that the target gives away.
	begun  bool
	result *event.Result
}

// mirrorStage shows a stage of the other softstop. Its deadline is not the watch's own.
func (r *runner) mirrorStage(stage event.Stage) {
	if r.Stage.Name == "" {
		r.began = time.Now()
	}
	r.mirror.begun, r.phase = true, ""
	r.Stage = policy.Stage{Name: stage.Stage}
	r.emit(stage)
	r.tell()
}
