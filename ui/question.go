package ui

import (
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
)

// lateAnswer is how long an answer may still be on its way to a question that has ended by itself.
const lateAnswer = 2 * time.Second

// question takes all keys until one of its answers is given, or it no longer stands.
type question struct {
	text    string
	answers []action
	stands  func() bool
}

// questions are asked one at a time, in order.
type questions struct {
	queue []question
	// shown is set once the first of the queue has been drawn.
	shown bool
	// lapsed holds the answers of the question that ended by itself at lapsedAt.
	lapsed   []action
	lapsedAt time.Time
}

func (q *questions) ask(next question) { q.queue = append(q.queue, next) }

func (q *questions) empty() bool { return len(q.queue) == 0 }

// review drops the questions that no longer stand. If the operator was reading one, those behind it go too, or they
// would get its answer.
func (q *questions) review() {
	if q.shown && !q.queue[0].stands() {
		*q = questions{lapsed: q.queue[0].answers, lapsedAt: time.Now()}
	}
	q.queue = slices.DeleteFunc(q.queue, func(next question) bool { return !next.stands() })
}

// cameLate reports whether a key was meant for a question that has just ended. On the board it would mean something
// else: "a" leaves one target running, or aborts them all.
func (q *questions) cameLate(key keyMsg) bool {
	_, answers := match(q.lapsed, key)
	q.lapsed = nil
	return answers && time.Since(q.lapsedAt) < lateAnswer
}

func (q *questions) answer(key keyMsg) tea.Cmd {
	a, answers := match(q.queue[0].answers, key)
	if !answers {
		return nil
	}
	q.queue, q.shown = q.queue[1:], false
	return a.do()
}

// show returns the answers and the lines of the first question.
func (q *questions) show(width int) ([]action, []string) {
	q.shown = true
	box := dialog.Width(max(width-dialog.GetHorizontalBorderSize(), 10)).Render(q.queue[0].text)
	return q.queue[0].answers, strings.Split(box, "\n")
}

// decline answers no to this question and to those behind it.
func (q *questions) decline(label string) action {
	return bind("esc n", label, "", just(func() { q.queue = nil }))
}

func confirm(label string, do func() tea.Cmd) action {
	yes := bind("y", label, "", do)
	yes.alone = true
	return yes
}
