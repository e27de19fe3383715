package ui

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/words"
)

// logLines is how much of a log can be scrolled and searched.
const logLines = 5000

// logScreen shows the end of a log, and searches it. It follows the log while it is scrolled to the bottom and
// nothing is searched for. Otherwise the lines stand still.
type logScreen struct {
	c      *console
	name   string
	tail   *tail
	search *search
	pager  pager

	// lines are those of the tail, as they were when it had counted up to count.
	lines []string
	count int
	// matches holds the row of the pager at which each matching line begins, and current an index of it.
	matches []int
	current int
}

func newLog(c *console, name string, ref orchestrate.Ref) *logScreen {
	s := &logScreen{c: c, name: name, tail: newTail(c, ref, logLines)}
	s.search = newSearch(s.find)
	return s
}

func (s *logScreen) Init() tea.Cmd {
	s.layOut()
	return s.tail.follow(s.c.visit, 0)
}

func (s *logScreen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case keyMsg:
		cmd = s.search.press(s.c, s.actions(), msg)
	case tea.WindowSizeMsg:
		following := s.following()
		s.layOut()
		if following {
			s.pager.GotoBottom()
		}
	default:
		cmd = s.tail.update(msg)
	}
	if s.count != s.tail.count && (s.following() || s.lines == nil) {
		s.lines, s.count = s.tail.lines, s.tail.count
		s.find()
		s.pager.GotoBottom()
	}
	return s, cmd
}

func (s *logScreen) following() bool { return s.pager.AtBottom() && s.search.text() == "" }

func (s *logScreen) layOut() {
	var sought *regexp.Regexp
	if s.search.text() != "" {
		sought = regexp.MustCompile("(?i)" + regexp.QuoteMeta(s.search.text()))
	}
	var rows []string
	s.matches = nil
	for _, line := range s.lines {
		matching := sought != nil && sought.MatchString(line)
		if matching {
			s.matches = append(s.matches, len(rows))
		}
		parts := []string{line}
		if len(line) >= s.c.width {
			parts = strings.Split(ansi.Hardwrap(line, max(s.c.width-1, 1), true), "\n")
		}
		gutter := " "
		if matching && len(s.matches)-1 == s.current {
			gutter = accent.Render("›")
		}
		for _, part := range parts {
			if matching {
				part = sought.ReplaceAllStringFunc(part, func(found string) string { return chosen.Render(found) })
			}
			rows = append(rows, gutter+part)
		}
	}
	s.pager.set(s.c, rows)
}

// find goes to the newest match of a new search.
func (s *logScreen) find() {
	s.current = 0
	s.layOut()
	s.step(-1)
}

// step goes some matches on, and round at the ends.
func (s *logScreen) step(by int) {
	if len(s.matches) == 0 {
		return
	}
	s.current = (s.current + by + len(s.matches)) % len(s.matches)
	s.layOut()
	s.pager.SetYOffset(s.matches[s.current] - s.pager.Height/2)
}

func (s *logScreen) actions() []action {
	moves := s.c.moves(s.pager.scroll)
	if s.search.typing() {
		return s.search.actions(moves)
	}
	const none = "nothing has been found"
	back := bind("esc", "back", "clear the search, or else go back", func() tea.Cmd { return s.c.leave(s) })
	if s.search.text() != "" {
		back = back.labelled("clear")
		back.do = just(s.search.clear)
	}
	follow := bind("f", "follow", "go to the end, and follow the log", just(func() {
		s.search.clear()
		s.pager.GotoBottom()
	}))
	return slices.Concat([]action{
		bind("/", "search", "search, in any letter case, from the newest line", s.search.begin),
		bind("n", "earlier", "the match before", just(func() { s.step(-1) })).unless(s.matches == nil, none),
		bind("N", "later", "the match after", just(func() { s.step(1) })).unless(s.matches == nil, none),
		follow.unless(s.following(), "it is being followed"),
		back,
	}, moves, s.c.everywhere())
}

func (s *logScreen) View() string {
	title := " " + strong.Render("Log of "+s.name)
	heading := join(title, faint.Render(cutLeft(s.tail.source, s.c.width-len(s.name)-10)))
	body := s.pager.body()
	switch {
	case s.lines != nil:
	case s.tail.problem != nil:
		return s.c.page(heading, append([]string{""}, faultLines(s.tail.problem, s.c.width)...), "")
	case s.tail.source != "":
		body = []string{"", "   the log is empty"}
	}
	return s.c.page(heading, body, s.status())
}

func (s *logScreen) status() string {
	var found, state string
	if s.matches != nil {
		found = fmt.Sprintf("match %d of %d", s.current+1, len(s.matches))
	} else if s.search.text() != "" {
		found = warn.Render("not in the last " + words.Count(len(s.lines), "line"))
	}
	switch {
	case s.tail.problem != nil:
		state = warn.Render(brief(s.tail.problem.Error()))
	case s.following():
		state = good.Render("following")
	case s.tail.count > s.count:
		state = warn.Render("there are new lines")
	}
	return join(s.search.view(), found, state, s.pager.position())
}
