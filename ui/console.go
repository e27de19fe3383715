package ui

import (
	"context"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"
)

// screen is the model of the list, the plan, the board, the details, a log, the history or the help. Only the one on
// top gets messages. Its Init is called each time that it comes on top, and its View is all but the footer.
type screen interface {
	tea.Model
	// actions are the keys of this moment, for the footer and the help.
	actions() []action
}

// console is the root model: a stack of screens, with the questions and the footer over them.
//
// Screens open and close by a call, and not by a message. A message would arrive after the keys that were typed
// ahead, and those would act on the wrong screen.
type console struct {
	Options
	session *session
	// life ends when the console closes, and visit when another screen comes on top.
	life, visit   context.Context
	end, endVisit func()
	width, height int
	// guardPID is a part of softstop, and no process to list.
	guardPID int
	// behind reports whether the terminal has yet to take earlier frames.
	behind func() bool

	screens   []screen
	list      *listScreen
	board     *board
	questions questions
	// notice stays until the next key.
	notice string

	// frame is the last View, which serves again until it is stale.
	frame   string
	stale   bool
	opening tea.Cmd
	closing bool
	crash   error
}

// newConsole opens the first screen. A confirmed plan begins here, so that it does whatever becomes of the terminal.
func newConsole(options Options, width, height int) *console {
	// The terminal's own 16 colours suit its background, whatever that is, so it need not be asked.
	lipgloss.SetColorProfile(termenv.ANSI)
	c := &console{Options: options, session: &session{record: options.Record}, width: width, height: height, stale: true}
	c.life, c.end = context.WithCancel(context.Background())
	c.behind, c.endVisit = func() bool { return false }, func() {}
	switch {
	case c.Job == nil:
		c.list = newList(c)
		c.opening = c.open(c.list)
	case c.Confirmed && !c.DryRun:
		c.opening = c.begin(c.Job)
	default:
		c.opening = c.open(newPlan(c, c.Job))
	}
	return c
}

// Init implements tea.Model.
func (c *console) Init() tea.Cmd { return c.opening }

// Update implements tea.Model.
func (c *console) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if c.closing {
		return c, nil
	}
	if r, isReply := msg.(reply); isReply {
		msg = r.unwrap()
	}
	c.stale = c.stale || !isQuiet(msg)
	cmd := c.route(msg)
	if c.closing {
		return c, tea.Quit
	}
	c.questions.review()
	if c.board != nil && c.questions.empty() && !c.searchingLog() {
		c.board.askAboutHeld()
	}
	return c, cmd
}

// searchingLog reports whether the operator is typing, whose letters a question would take for answers.
func (c *console) searchingLog() bool {
	log, onTop := c.top().(*logScreen)
	return onTop && log.search.typing()
}

func (c *console) route(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.KeyMsg:
		return c.pressAll(split(msg))
	case tea.WindowSizeMsg:
		if msg.Width > 0 && msg.Height > 0 {
			c.width, c.height = msg.Width, msg.Height
		}
	case eventsMsg:
		return tea.Batch(c.takeEvents(msg.launch), c.forward(msg))
	case refusedMsg:
		return c.showRefusal(msg.launch)
	case crashMsg:
		c.crash, c.closing = msg.err, true
		return nil
	}
	return c.forward(msg)
}

func (c *console) forward(msg tea.Msg) tea.Cmd {
	_, cmd := c.top().Update(msg)
	return cmd
}

func (c *console) pressAll(keys []keyMsg) tea.Cmd {
	var cmds []tea.Cmd
	for _, key := range keys {
		cmds = append(cmds, c.press(key))
	}
	return tea.Batch(cmds...)
}

func (c *console) press(key keyMsg) tea.Cmd {
	if key.Type == tea.KeyCtrlC {
		return c.interrupt()
	}
	if c.closing || c.list != nil && c.list.postpone(key) {
		return nil
	}
	c.notice = ""
	if c.questions.cameLate(key) {
		c.notice = "the question had ended, so that key did nothing"
		return nil
	}
	if !c.questions.empty() {
		return c.questions.answer(key)
	}
	return c.forward(key)
}

// View implements tea.Model. While the terminal is behind it repeats itself, so that the renderer has nothing to add.
func (c *console) View() string {
	if c.stale && !c.behind() {
		c.frame, c.stale = c.render(), false
	}
	return c.frame
}

func (c *console) render() string {
	actions := c.top().actions()
	var over []string
	if !c.questions.empty() {
		actions, over = c.questions.show(c.width)
	} else if c.notice != "" {
		over = warningLines(c.notice, c.width)
	}
	lines := strings.Split(c.top().View(), "\n")
	lines = slices.Concat(lines[:max(len(lines)-len(over), 0)], clip(over, c.width), []string{footer(actions, c.width)})
	return strings.Join(lines[max(len(lines)-c.height, 0):], "\n")
}

// bodyHeight is what the heading, the status line and the footer leave.
func (c *console) bodyHeight() int { return max(c.height-3, 1) }

// page lays out the View of a screen.
func (c *console) page(heading string, body []string, status string) string {
	lines := make([]string, 1+c.bodyHeight(), 2+c.bodyHeight())
	lines[0] = heading
	copy(lines[1:], body)
	return strings.Join(clip(append(lines, " "+status), c.width), "\n")
}

func (c *console) top() screen { return c.screens[len(c.screens)-1] }

func (c *console) open(s screen) tea.Cmd {
	c.screens = append(c.screens, s)
	return c.showTop()
}

// leave closes a screen with all that is over it, and the console with its last screen.
func (c *console) leave(s screen) tea.Cmd {
	at := slices.Index(c.screens, s)
	if at == 0 {
		return c.close()
	}
	c.screens = c.screens[:at]
	return c.showTop()
}

// replace opens a screen in the place of another and of all that is over it.
func (c *console) replace(old, s screen) tea.Cmd {
	c.screens = c.screens[:slices.Index(c.screens, old)]
	return c.open(s)
}

func (c *console) showTop() tea.Cmd {
	c.endVisit()
	c.visit, c.endVisit = context.WithCancel(c.life)
	return c.top().Init()
}

// everywhere are the keys that each screen has.
func (c *console) everywhere() []action {
	return []action{
		bind("?", "help", "this help", func() tea.Cmd { return c.open(newHelp(c, c.top())) }),
		bind("q", "quit", "quit; asks first while a plan is under way", c.quit).spare(1),
		bind("ctrl+c", "", "abort and quit; nothing more is sent", c.interrupt),
	}
}

// stopping reports whether a plan that sends signals is under way.
func (c *console) stopping() bool { return c.board != nil && c.board.steering() }

func (c *console) quit() tea.Cmd {
	if !c.stopping() {
		return c.close()
	}
	c.questions.ask(question{
		text:   "The plan is under way. Close the console and let it go on? What is paused or held is left running.",
		stands: c.stopping,
		answers: []action{
			confirm("close, let it go on", c.close),
			bind("a", "abort and close", "", c.interrupt),
			c.questions.decline("stay"),
		},
	})
	return nil
}

func (c *console) interrupt() tea.Cmd {
	c.session.abort()
	return c.close()
}

func (c *console) close() tea.Cmd {
	c.closing = true
	return tea.Quit
}
