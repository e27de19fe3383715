package ui

import (
	"testing"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
)

func TestPane(t *testing.T) {
	listScene(t, "is of the row under the cursor alone", func(o *operator) {
		o.change(func() { o.details = orchestrate.Details{Row: o.rows[1], DependsOn: []string{"orders.jar"}} })
		o.writes(4120, "nginx speaks")
		recordStop(o.T, o.machine, 73*time.Hour, ends(event.Stopped, 1900), 4120)
		o.rest().sees("depends on orders.jar", "last stop 3d ago, stopped in 1.9s", "nginx speaks")
		o.press("down").sees("!depends on", "!last stop", "!nginx speaks")
	})
	listScene(t, "asks nothing about the rows that the cursor passes", func(o *operator) {
		o.press("down down down").rest()
		if o.detailed != 1 {
			o.Fatalf("asked for %d details", o.detailed)
		}
	})
	for _, keys := range []string{"", "enter"} {
		listScene(t, "stays live on one plan "+keys, func(o *operator) {
			o.change(func() { o.details.Row = o.rows[1] })
			o.press(keys).rest()
			o.change(func() { o.activity.Health = orchestrate.Health{State: orchestrate.Unready, Reason: "it answered 503"} })
			o.wait(time.Minute)
			o.sees("unready it answered 503")
			if o.detailed != 1 {
				o.Fatalf("asked for %d details", o.detailed)
			}
		})
	}
	listScene(t, "costs an idle list no frame of its own", func(o *operator) {
		o.writes(4120, "nginx speaks")
		o.wait(refreshEvery)
		before := o.frames
		o.wait(10 * refreshEvery)
		if o.frames-before > 10 {
			o.Fatalf("%d frames in 10 s", o.frames-before)
		}
	})
}
