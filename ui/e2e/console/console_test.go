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
	_, _ = s.tty.WriteString("an earlier line\n")
	s.start(nil, "--drain-timeout", "50s", "--term-timeout", "50s")
	s.sees("shop-cart "+cart.pid()+" .*reports: 1 pool, 1 hook", "shop-door")
	s.press("/shop-cart\r /shop-till\r ").sees(`2 marked \(1 hidden\)`)
	s.press("s").sees("Plan: stop 2 targets", "shop-cart", "shop-till", "y stop now")

	const countdown = `shop-cart drain [█░]+ (\d+\.\d)s left`
	left := func() float64 {
		seconds, _ := strconv.ParseFloat(s.sees(countdown)[1], 64)
		return seconds
	}
	s.press("y")
	first := left()
	proctest.Eventually(t, "the countdown falls", func() bool { return left() < first })
	s.sees("pool shop-cart-pool ░+ 2 active 8 queued")
	cart.release("first")
	s.sees("pool shop-cart-pool █+░+ 2 active 3 queued")
	cart.release("second")
	s.sees("shop-cart terminate", "hook shop-cart-hook running", "shop-till drain")
	cart.release("hook")
	till.release("first", "second", "hook")
	s.sees("Ended: 2 stopped", "shop-cart ·*▒+█+ stopped in")

	s.press("\x1b").sees("shop-till .*exited")
	s.press("q").exits(0).isRestored()
	s.sees("an earlier line", "Ended: 2 stopped", "✓ shop-cart")
	s.recorded("shop-cart", "shop-till")
	if cart.Running() || till.Running() || !bystander.Running() {
		t.Fatal("the wrong services have stopped")
	}
}

func TestDetailsShowReportsAndStacks(t *testing.T) {
	t.Parallel()
	a := startReporting(t, "mailer")
	s := open(t, a.pid())
	s.sees("› mailer")
	s.press("\r").sees("pool mailer-pool .* 2 active 8 queued", "hook mailer-hook pending", "How it stops")
	s.press("i").sees("Stacks", "goroutine")
	s.press("q").exits(0)
}

func TestDecliningSignalsNothing(t *testing.T) {
	t.Parallel()
	a := startApp(t, "declined", "stubborn")
	s := newTerminal(t).press("y")
	s.start(nil, "stop", a.pid()).sees("Plan: stop 1 target")
	s.press("\x1b[200~y\x1b[201~").press("n").exits(2).isRestored()
	if s.sees("nothing was signalled"); a.Output() != "ready\n" {
		t.Fatal(a.Output())
	}
}

func TestKeysOfTheBoard(t *testing.T) {
	t.Parallel()
	a := startApp(t, "steered", "stubborn")
	s := open(t, "stop", "--yes", "--drain", "USR1", "--drain-timeout", "40s", "--term-timeout", "50s", a.pid())
	s.sees("steered drain")
	s.press("p").sees("paused, [1-4]")
	s.press("p").sees("p pause")
	s.press("n").sees("steered terminate")
	s.press("eee").sees(`1m\d+\.\ds left`)
	s.press("n").sees("Kill steered now")
	s.press("y").exits(4).sees("✗ steered .* killed after", "evidence: /")
}

func TestHeldTargetIsLeftRunningOnRequest(t *testing.T) {
	t.Parallel()
	a := startApp(t, "spared", "stubborn")
	s := open(t, "stop", "--kill", "never", "--term-timeout", "200ms", a.pid())
	s.sees("y stop now")
	s.press("y").sees("spared is out of time")
	if s.press("a").exits(5).sees(`left running: spared \(` + a.pid()); !a.Running() {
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
	s.sees("Watching 3 targets")
	for i, a := range apps {
		s.sees("pool " + names[i] + "-pool .* open")
		a.Signal(t, syscall.SIGTERM)
		s.sees(names[i] + ` \w+ for \d+\.\ds`)
		a.release("first")
		s.sees("pool " + names[i] + "-pool █+░+ 2 active 3 queued")
		a.release("second")
		s.sees("hook " + names[i] + "-hook running")
	}
	for _, a := range apps {
		a.release("hook")
	}
	s.exits(0).sees("Ended: 3 stopped")
}

func TestEscapesAreHarmlessText(t *testing.T) {
	t.Parallel()
	const name, shown = "e\x1b]0;owned\a\x1b[5m", `e\\x1b\]0;owned\\x07`
	a := startReporting(t, name)
	s := newTerminal(t)
	s.resize(200, 40)
	s.start(nil, a.pid()).sees(a.pid() + " .*reporting " + shown)
	s.press("\r").sees("pool " + shown)
	s.press("\rs").sees("y stop now")
	s.press("y").sees("drain", "pool "+shown)
	a.release("first", "second", "hook")
	s.sees("Ended")
	s.press("q").exits(0).isRestored()
	if raw := s.bytes(); strings.Contains(raw, "\x1b]") || strings.Contains(raw, "\x1b[5m") || strings.Contains(raw, "\a") {
		t.Fatalf("an escape reached the terminal: %q", raw)
	}
}

func TestResizeWithoutColour(t *testing.T) {
	t.Parallel()
	a := startReporting(t, "订单服务")
	s := newTerminal(t).start([]string{"NO_COLOR=1"}, a.pid())
	s.sees("订单服务 " + a.pid())
	for _, height := range []int{50, 12} {
		s.resize(4*height, height)
		s.sees(`\A softstop(.*\n){` + strconv.Itoa(height-1) + `} / filter`)
	}
	if colour := regexp.MustCompile(`\x1b\[(\d+;)*[349]\d` + `[;\d]*m`).FindString(s.press("q").exits(0).bytes()); colour != "" {
		t.Fatalf("coloured by %q", colour)
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	s := open(t, "demo")
	s.sees("billing", "gateway", "legacy", "orders")
	s.press("*s").sees("Plan: stop 4 targets", "y stop now")
	s.press("y").sees("pool workers", "hook ledger .*running", "Ended: ", "✗ billing .* killed after")
	s.press("q").Wait(t)
	s.isRestored()
}
