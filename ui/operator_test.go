package ui

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/words"
)

var update = flag.Bool("update", false, "rewrite the golden screens")

func TestMain(m *testing.M) {
	time.Local = time.UTC
	os.Exit(m.Run())
}

// operator sits at a console that runs in virtual time.
type operator struct {
	*testing.T
	*machine
	c       *console
	program *tea.Program
	closed  chan struct{}
	// frames counts those that have been drawn, and blocked keeps them from being.
	frames  int
	blocked bool
}

// scene plays in virtual time, with a history of its own.
func scene(t *testing.T, play func(t *testing.T)) {
	t.Helper()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("SUDO_USER", "")
	synctest.Test(t, play)
}

func open(t *testing.T, m *machine, options Options) *operator {
	o := &operator{T: t, machine: m, closed: make(chan struct{})}
	options.Host = m
	o.c = newConsole(options, 80, 24)
	o.c.behind = func() bool {
		o.frames++
		return o.blocked
	}
	o.program = o.c.program(tea.WithInput(nil), tea.WithOutput(new(strings.Builder)), tea.WithoutRenderer())
	if o.c.list != nil {
		o.c.list.hostname = "web-01"
	}
	go func() {
		defer close(o.closed)
		o.c.run(o.program)
	}()
	t.Cleanup(func() {
		o.program.Kill()
		<-o.closed
		o.wait(time.Minute)
		for _, j := range m.jobs {
			for _, target := range j.plan.Targets {
				if j.emit != nil {
					j.says(target.ID, ends(event.Aborted, 0), event.Result{Step: event.StartStep, Outcome: event.Skipped})
				}
			}
		}
		<-o.c.session.close()
		o.wait(time.Minute)
	})
	synctest.Wait()
	return o
}

// openBoard begins a plan for the rows with those PIDs, as `stop --yes` does.
func openBoard(t *testing.T, m *machine, verb event.Verb, pids ...int) (*operator, *job) {
	j := m.job(verb, pids...)
	return open(t, m, Options{Job: j, Confirmed: true}), j
}

func (m *machine) job(verb event.Verb, pids ...int) *job {
	m.jobs = append(m.jobs, &job{plan: m.plan(m.withPIDs(pids), verb)})
	return m.jobs[len(m.jobs)-1]
}

// withPIDs returns all rows for no PIDs.
func (m *machine) withPIDs(pids []int) []orchestrate.Row {
	return slices.DeleteFunc(slices.Clone(m.rows), func(r orchestrate.Row) bool { return pids != nil && !slices.Contains(pids, r.PID) })
}

func (o *operator) wait(d time.Duration) {
	// A sleep alone would not tell the race detector that the test's reads come before the console's next writes.
	o.program.Send(nil)
	time.Sleep(d)
	synctest.Wait()
}

// settle lets the events that have been emitted reach the screen.
func (o *operator) settle() { o.wait(2 * batchEvery) }

var namedKeys = map[string]tea.KeyType{
	"enter": tea.KeyEnter, "esc": tea.KeyEsc, "space": tea.KeySpace, "tab": tea.KeyTab, "up": tea.KeyUp, "down": tea.KeyDown,
	"left": tea.KeyLeft, "right": tea.KeyRight, "ctrl+c": tea.KeyCtrlC, "backspace": tea.KeyBackspace, "pgdown": tea.KeyPgDown, "pgup": tea.KeyPgUp,
}

// press sends each word as one message: a named key, or else the keys of its letters in a burst.
func (o *operator) press(words string) *operator {
	for word := range strings.FieldsSeq(words) {
		switch key, named := namedKeys[word]; {
		case key == tea.KeySpace:
			o.send(tea.KeyMsg{Type: key, Runes: []rune(" ")})
		case named:
			o.send(tea.KeyMsg{Type: key})
		default:
			o.send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(word)})
		}
	}
	return o
}

func (o *operator) send(msg tea.Msg) {
	o.program.Send(msg)
	synctest.Wait()
}

func (o *operator) resize(width, height int) { o.send(tea.WindowSizeMsg{Width: width, Height: height}) }

// rest lets the pane and the logs arrive.
func (o *operator) rest() *operator {
	o.wait(cursorRest)
	return o
}

// screen returns the text on the screen, having checked that it fits and holds no escape but those of the styles.
func (o *operator) screen() string {
	o.Helper()
	if o.c.crash != nil {
		o.Fatal(o.c.crash)
	}
	frame := strings.Split(o.c.frame, "\n")
	if len(frame) != o.c.height {
		o.Fatalf("%d lines on a screen of %d:\n%s", len(frame), o.c.height, o.c.frame)
	}
	var b strings.Builder
	for _, line := range frame {
		line = o.harmless(line)
		if ansi.StringWidth(line) > o.c.width {
			o.Fatalf("wider than %d: %q", o.c.width, line)
		}
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}

var ownStyle = regexp.MustCompile(`\x1b\[(([0127]|3[1236]);?)*m`)

func (o *operator) harmless(line string) string {
	o.Helper()
	line = ownStyle.ReplaceAllString(line, "")
	if strings.ContainsFunc(line, words.Unsafe) {
		o.Fatalf("a terminal would act on %q", line)
	}
	return line
}

// sees requires each text on the screen, or off it if it starts with "!". Runs of spaces count as one.
func (o *operator) sees(texts ...string) *operator {
	o.Helper()
	screen := o.screen()
	for _, want := range texts {
		want, absent := strings.CutPrefix(want, "!")
		if strings.Contains(strings.Join(strings.Fields(screen), " "), want) == absent {
			o.Fatalf("%q on the screen is %v, want %v:\n%s", want, absent, !absent, screen)
		}
	}
	return o
}

// sent requires the commands since the last call.
func (o *operator) sent(j *job, want string) {
	o.Helper()
	j.mu.Lock()
	defer j.mu.Unlock()
	if got := strings.Join(j.commands, ", "); got != want {
		o.Fatalf("sent %q, want %q", got, want)
	}
	j.commands = nil
}

// planned requires the PIDs of every plan that has been asked for.
func (o *operator) planned(want string) {
	o.Helper()
	var plans [][]int
	for _, request := range o.requests {
		var pids []int
		for _, ref := range request.Selection.Refs {
			pids = append(pids, ref.PID)
		}
		plans = append(plans, pids)
	}
	if got := fmt.Sprint(plans); got != want {
		o.Fatalf("planned %s, want %s", got, want)
	}
}

// closingSummary requires that the console has closed, and returns what it leaves in the scrollback.
func (o *operator) closingSummary() (string, int, error) {
	o.Helper()
	o.settle()
	select {
	case <-o.closed:
	default:
		o.Fatalf("the console is still open:\n%s", o.screen())
	}
	<-o.c.session.close()
	lines, exit, err := o.c.closingSummary()
	for i, line := range lines {
		lines[i] = o.harmless(line)
	}
	return strings.Join(lines, "\n") + "\n", exit, err
}

func (o *operator) golden(name string) {
	o.Helper()
	for _, size := range [][2]int{{160, 50}, {80, 24}} {
		o.resize(size[0], size[1])
		o.rest()
		o.matches(fmt.Sprintf("%s-%dx%d", name, size[0], size[1]), o.screen())
	}
}

func (o *operator) matches(name, got string) {
	o.Helper()
	path := filepath.Join("..", "testdata", "screens", name+".txt")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			o.Fatal(err)
		}
	}
	if want, _ := os.ReadFile(path); got != string(want) {
		o.Errorf("%s differs (go test ./ui -update rewrites it):\n%s", path, got)
	}
}
