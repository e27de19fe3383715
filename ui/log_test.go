package ui

import (
	"fmt"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

func TestLog(t *testing.T) {
	logScene := func(name string, play func(o *operator)) {
		listScene(t, name, func(o *operator) {
			for n := range 100 {
				o.writes(4120, fmt.Sprintf("GET /page/%03d", n))
			}
			play(o.press("l").sees("Log of nginx /var/log/app.log", "/page/099", "following"))
		})
	}
	logScene("follows at the bottom only", func(o *operator) {
		o.writes(4120, "first")
		o.wait(tailEvery)
		o.sees("first").press("up").writes(4120, "second")
		o.wait(tailEvery)
		o.sees("/page/099", "!second", "there are new lines").press("f").sees("second", "following")
	})
	logScene("is searched from its end", func(o *operator) {
		o.press("/PAGE/00 enter").sees("›GET /page/009", "match 10 of 10")
		o.press("n n").sees("›GET /page/007").press("N N N").sees("›GET /page/000")
		o.press("/.* enter").sees("not in the last 100 lines").press("esc esc").sees("softstop web-01")
	})
	logScene("wraps, so that the end of a long line is found", func(o *operator) {
		o.writes(4120, strings.Repeat("x", 400)+" needle")
		o.wait(tailEvery)
		o.press("/needle").sees("x needle", "match 1 of 1")
	})
	logScene("keeps a bounded number of lines", func(o *operator) {
		o.writes(4120, make([]string, 3*logLines)...)
		o.wait(tailEvery)
		o.sees(fmt.Sprintf("of %d", logLines))
	})
	listScene(t, "that cannot be found", func(o *operator) { o.press("l").sees("its output goes to /dev/null", "hint: name its log") })
}

func TestNoQuestionTakesTheLettersOfASearch(t *testing.T) {
	boardScene(t, "", func(o *operator, j *job) {
		o.press("G l /s")
		j.says(redis, event.Countdown{Stage: report.Terminate, Held: true})
		o.settle()
		o.press("a v e enter").sees("redis-server is out of time").sent(j, "")
	})
}

func TestTheBoardShowsTheLogUnderTheCursor(t *testing.T) {
	boardScene(t, "", func(o *operator, j *job) {
		o.writes(4120, "nginx speaks")
		o.writes(4388, "orders speaks")
		o.press("down").rest().sees("nginx speaks")
		o.press("down").sees("!nginx speaks").rest().sees("─ orders.jar /var/log/app.log", "orders speaks")
		j.says(orders, ends(event.Stopped, 1))
		o.writes(4388, "last words")
		o.wait(tailEvery)
		o.sees("last words").press("l").sees("Log of orders.jar")
		j.says(nginx, ends(event.Stopped, 1))
		o.press("esc g ?").settle()
		o.press("esc").rest().sees("last words")
	})
}
