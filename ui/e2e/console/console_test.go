package console

import (
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/proc/proctest"
)

func TestFilterMarkStopAndQuit(t *testing.T) {
	t.Parallel()
	cart, till, bystander := startReporting(t, "shop-cart"), startReporting(t, "shop-till"), startReporting(t, "shop-door")
	s := newTerminal(t)
	_, _ = s.TTY.WriteString("an earlier line\n")
	s.start(nil, "--drain-timeout", "50s", "--term-timeout", "50s")
	s.Sees("shop-cart "+cart.pid()+" .*reports: 1 pool, 1 hook", "shop-door")
	s.Press("/shop-cart\r /shop-till\r ").Sees(`2 marked \(1 hidden\)`)
	s.Press("s").Sees("Plan: stop 2 targets", "shop-cart", "shop-till", "y stop now")

	const countdown = `shop-cart drain [█░]+ (\d+\.\d)s left`
	left := func() float64 {
		seconds, _ := strconv.ParseFloat(s.Sees(countdown)[1], 64)
		return seconds
	}
	s.Press("y")
	first := left()
	proctest.Eventually(t, "the countdown falls", func() bool { return left() < first })
	s.Sees("pool shop-cart-pool ░+ 2 active 8 queued")
	cart.release("first")
	s.Sees("pool shop-cart-pool █+░+ 2 active 3 queued")
	cart.release("second")
	s.Sees("shop-cart terminate", "hook shop-cart-hook running", "shop-till drain")
	cart.release("hook")
	till.release("first", "second", "hook")
	s.Sees("Ended: 2 stopped", "shop-cart ·*▒+█+ stopped in")

	s.Press("\x1b").Sees("shop-till .*exited")
	s.Press("q").Exits(0).IsRestored()
	s.Sees("an earlier line", "Ended: 2 stopped", "✓ shop-cart")
	s.recorded(0, "shop-cart", "shop-till")
	if cart.Running() || till.Running() || !bystander.Running() {
		t.Fatal("the wrong services have stopped")
	}
}

func TestDetailsShowReportsAndStacks(t *testing.T) {
	t.Parallel()
	a := startReporting(t, "mailer")
	s := open(t, a.pid())
	s.Sees("› mailer")
	s.Press("\r").Sees("pool mailer-pool .* 2 active 8 queued", "hook mailer-hook pending", "How it stops")
	s.Press("i").Sees("Stacks", "goroutine")
	s.Press("q").Exits(0)
}

func TestDecliningSignalsNothing(t *testing.T) {
	t.Parallel()
	a := startApp(t, "declined", "stubborn")
	s := newTerminal(t)
	s.Press("y")
	s.start(nil, "stop", a.pid()).Sees("Plan: stop 1 target")
	s.Press("\x1b[200~y\x1b[201~").Press("n").Exits(2).IsRestored()
	s.Sees("nothing was signalled")
	if a.Output() != "ready\n" {
		t.Fatal(a.Output())
	}
}

func TestKeysOfTheBoard(t *testing.T) {
	t.Parallel()
	a := startApp(t, "steered", "stubborn")
	s := open(t, "stop", "--yes", "--drain", "USR1", "--drain-timeout", "40s", "--term-timeout", "50s", a.pid())
	s.Sees("steered drain")
	s.Press("p").Sees("paused, [1-4]")
	s.Press("p").Sees("p pause")
	s.Press("n").Sees("End the drain of steered now")
	s.Press("y").Sees("steered terminate")
	s.Press("eee").Sees(`1m\d+\.\ds left`)
	s.Press("n").Sees("Kill steered now")
	s.Press("y").Exits(4).Sees("✗ steered .* killed after", "evidence: /")
}

func TestHeldTargetIsLeftRunningOnRequest(t *testing.T) {
	t.Parallel()
	a := startApp(t, "spared", "stubborn")
	s := open(t, "stop", "--kill", "never", "--term-timeout", "200ms", a.pid())
	s.Sees("y stop now")
	s.Press("y").Sees("spared is out of time")
	s.Press("a").Exits(5).Sees(`left running: spared \(` + a.pid())
	if !a.Running() {
		t.Fatal("it was killed")
	}
}

func TestWatchShowsAShutdownByPlainKill(t *testing.T) {
	t.Parallel()
	names := []string{"seen-a", "seen-b", "seen-c"}
	var apps []*app
	args := []string{"watch"}
	for _, name := range names {
		a := startReporting(t, name)
		apps, args = append(apps, a), append(args, a.pid())
	}
	s := open(t, args...)
	s.Sees("Watching 3 targets")
	for i, a := range apps {
		s.Sees("pool " + names[i] + "-pool .* open")
		a.Signal(t, syscall.SIGTERM)
		s.Sees(names[i] + ` \w+ for \d+\.\ds`)
		a.release("first")
		s.Sees("pool " + names[i] + "-pool █+░+ 2 active 3 queued")
		a.release("second")
		s.Sees("hook " + names[i] + "-hook running")
	}
	for _, a := range apps {
		a.release("hook")
	}
	s.Exits(0).Sees("Ended: 3 stopped")
}

func TestEscapesAreHarmlessText(t *testing.T) {
	t.Parallel()
	const name, shown = "e\x1b]0;owned\a\x1b[5m", `e\\x1b\]0;owned\\x07`
	a := startReporting(t, name)
	s := newTerminal(t)
	s.Resize(200, 40)
	s.start(nil, a.pid()).Sees(shown+".* "+a.pid(), "reporting "+shown)
	s.Press("\r").Sees("pool " + shown)
	s.Press("\rs").Sees("y stop now")
	s.Press("y").Sees("drain", "pool "+shown)
	a.release("first", "second", "hook")
	s.Sees("Ended")
	s.Press("q").Exits(0).IsRestored()
	if raw := s.Bytes(); strings.Contains(raw, "\x1b]") || strings.Contains(raw, "\x1b[5m") || strings.Contains(raw, "\a") {
		t.Fatalf("an escape reached the terminal: %q", raw)
	}
}

func TestResizeWithoutColour(t *testing.T) {
	t.Parallel()
	a := startReporting(t, "订单服务")
	s := newTerminal(t).start([]string{"NO_COLOR=1"}, a.pid())
	s.Sees("订单服务 " + a.pid())
	for _, height := range []int{50, 12} {
		s.Resize(4*height, height)
		s.Sees(`\A softstop(.*\n){` + strconv.Itoa(height-1) + `} / filter`)
	}
	if colour := regexp.MustCompile(`\x1b\[(\d+;)*[349]\d` + `[;\d]*m`).FindString(s.Press("q").Exits(0).Bytes()); colour != "" {
		t.Fatalf("coloured by %q", colour)
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	s := open(t, "demo")
	s.Sees("billing", "gateway", "legacy", "orders")
	s.Press("*s").Sees("Plan: stop 4 targets", "y stop now")
	s.Press("y").Sees("pool workers", "hook ledger .*running", "Ended: ", "✗ billing .* killed after")
	s.Press("q").Wait(t)
	s.IsRestored()
}

func TestLogAndHistoryOfAHungStop(t *testing.T) {
	t.Parallel()
	a := startApp(t, "hung", "stubborn")
	s := newTerminal(t)
	s.Resize(160, 40)
	s.start(nil, "--drain", "USR1", "--drain-timeout", "50s", "--term-timeout", "200ms", a.pid())
	s.Sees("│ hung PID "+a.pid(), "│ drain USR1, up to 50s", "│ ready")
	s.After("s", "is a guess").After("y", "hung drain", `USR1 \d+`)
	s.After("n", "End the drain").After("y", "killed after", `TERM \d+`)
	s.After("l", "Log of hung", "following").After("/usr1\r", `›USR1 \d+`, "match 1 of 1")
	s.After("f", "following").After("\x1b", "Ended").After("\x1b", "h history")
	s.After("h", "History 1 run", "stop hung 1 killed").After("\r", "stop by .*: 1 killed", "✗ hung ·*▒+█+✗+ killed after")
	s.After("\r", "Events", "sent USR1").Press("q").Exits(4).IsRestored()
}

func TestALongPlanInLinesGivesItsDetailsOnDemand(t *testing.T) {
	t.Parallel()
	args := []string{"stop", "--plain"}
	for _, name := range []string{"row-a", "row-b", "row-c", "row-d"} {
		args = append(args, startApp(t, name, "stubborn").pid())
	}
	s := open(t, args...)
	s.Sees(`Plan: stop 4 targets, about 1s`, `row-d PID \d+.* TERM → KILL`, "d for details")
	if strings.Contains(s.Text(), "up to") {
		t.Fatal("the details came unasked")
	}
	s.After("d\r", "terminate TERM, up to 10s", `\[y/N\]`).Press("n\r").Exits(2)
}

func TestRestartOfAProcessInNoFile(t *testing.T) {
	t.Parallel()
	proctest.NeedNamespaces(t)
	a := startReporting(t, "reborn")
	a.release("first", "second", "hook")
	s := open(t, "reborn")
	s.Sees("› reborn "+a.pid(), "r restart")
	s.After("r", "Plan: restart 1 target", "start as ", "y restart now")
	pid := s.Press("y").Sees(`Ended: 1 stopped, 1 started`, `as PID (\d+)`)[1]
	s.After("\x1b", "› reborn "+pid).After("s", "y stop now").After("y", "Ended: 1 stopped in").Press("q").Exits(0)
}
