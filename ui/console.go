package ui

import (
	"context"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
)

// screen is one of the list, the plan, the board, the details and the help.
type screen interface {
	// view returns the heading, at most height lines, and a line about what is under the cursor.
	view(width, height int) (heading string, body []string, status string)
	keys() []binding
}

// console is the Bubble Tea model. Only Update touches it or its screens.
type console struct {
	Options
	session *session
	draw    func([]string)
	// post runs a function in Update, from any goroutine. It does nothing once the console has closed.
	post func(func())
	ctx  context.Context

	width, height int
	// guard is the PID of the terminal's guard, or 0.
	guard int
	// screens is a stack, with the one that is shown last.
	screens   []screen
	list      *list
	board     *board
	questions []question
	// notice stays until the next key.
	notice   string
	frame    []string
	commands []tea.Cmd
	closing  bool
	crash    error
}

// step is the console's only message apart from keys.
type step func()

func newConsole(options Options, draw func([]string)) *console {
	return &console{Options: options, session: &session{record: options.Record}, draw: draw, ctx: context.Background()}
}

// program opens the first screen. A confirmed plan begins here, so that it does whatever becomes of the terminal.
func (c *console) program(options ...tea.ProgramOption) *tea.Program {
	program := tea.NewProgram(c, append(options, tea.WithoutRenderer(), tea.WithoutSignalHandler(), tea.WithoutCatchPanics())...)
	c.post = func(do func()) { program.Send(step(do)) }
	switch {
	case c.Job == nil:
		c.list = newList(c)
		c.push(c.list)
	case c.Confirmed && !c.DryRun:
		c.begin(c.Job)
	default:
		c.push(&planScreen{c: c, job: c.Job, plan: c.Job.Plan()})
	}
	return program
}

// Init draws the first frame.
func (c *console) Init() tea.Cmd { return c.settle() }

// Update takes a key or the next step of something that was begun earlier.
func (c *console) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if c.closing {
		return c, nil
	}
	switch msg := msg.(type) {
	case tea.KeyMsg:
		for _, key := range strokes(msg) {
			c.press(key)
		}
	case step:
		msg()
	}
	return c, c.settle()
}

// View is empty, because frames go to draw.
func (c *console) View() string { return "" }

// settle draws the present state, and hands over the work that has been asked for.
func (c *console) settle() tea.Cmd {
	if c.closing {
		return tea.Quit
	}
	// A "y" that was on its way to a question that has lapsed must not answer the one behind it.
	if len(c.questions) > 0 && c.questions[0].shown && !c.questions[0].stands() {
		c.questions = nil
	}
	c.questions = slices.DeleteFunc(c.questions, func(q question) bool { return !q.stands() })
	if c.board != nil && len(c.questions) == 0 {
		c.board.askAboutHeld()
	}
	c.frame = c.render()
	c.draw(c.frame)
	if c.top() == c.list {
		c.list.measure()
	}
	commands := c.commands
	c.commands = nil
	return tea.Batch(commands...)
}

func (c *console) render() []string {
	foot := []string{"", ""}
	if len(c.questions) > 0 {
		c.questions[0].shown = true
		foot = append(hang(" ", c.questions[0].text, bad, c.width-1), foot[1])
	} else if c.notice != "" {
		foot = append(hang(" ", c.notice, warn, c.width-1), foot[1])
	}
	room := max(c.height-1-len(foot), 1)
	heading, body, status := c.top().view(c.width, room)
	// Which keys work can depend on how the screen has just been laid out.
	foot[len(foot)-1] = footer(c.bindings(), c.width)
	if foot[0] == "" {
		foot[0] = " " + status
	}
	frame := make([]string, 1+room, 1+room+len(foot))
	frame[0] = heading
	copy(frame[1:], body)
	frame = append(frame, foot...)
	frame = frame[max(len(frame)-c.height, 0):]
	for i, line := range frame {
		if ansi.StringWidth(line) > c.width {
			frame[i] = cut(line, c.width)
		}
	}
	return frame
}

func (c *console) top() screen { return c.screens[len(c.screens)-1] }

func (c *console) push(s screen) { c.screens = append(c.screens, s) }

func (c *console) isOpen(s screen) bool { return slices.Contains(c.screens, s) }

// leave closes a screen with all that is over it, and the console with its last screen.
func (c *console) leave(s screen) {
	switch at := slices.Index(c.screens, s); {
	case at == 0:
		c.closing = true
	case at > 0:
		c.screens = c.screens[:at]
		if c.top() == c.list {
			c.list.refresh()
		}
	}
}

// async does slow work, such as any call of a host, away from Update. What the work returns then runs in Update.
func (c *console) async(work func() step) {
	c.commands = append(c.commands, func() tea.Msg {
		var next step
		if err := survive(func() { next = work() }); err != nil {
			return step(func() { c.crash, c.closing = err, true })
		}
		return next
	})
}

func (c *console) after(delay time.Duration, next step) {
	c.commands = append(c.commands, tea.Tick(delay, func(time.Time) tea.Msg { return next }))
}

// stopping reports whether a plan that sends signals is under way.
func (c *console) stopping() bool { return c.board != nil && !c.board.over() && !c.board.launch.watch }

func (c *console) quit() {
	if !c.stopping() {
		c.closing = true
		return
	}
	c.ask(question{
		text:   "The plan is under way. Close the console and let it go on? What is paused or held is left running.",
		stands: c.stopping,
		answers: []binding{
			confirm("close, let it go on", func() { c.closing = true }),
			{keys: "a", label: "abort and close", do: c.interrupt},
			c.decline("stay"),
		},
	})
}

func (c *console) interrupt() {
	c.session.abort()
	c.closing = true
}
