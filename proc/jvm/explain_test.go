package jvm

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/proc/proctest"
)

// explains waits until the explanation has exactly these parts, in any order and with any line numbers.
func (s *subject) explains(t *testing.T, want ...string) {
	t.Helper()
	slices.Sort(want)
	var got string
	defer func() { t.Log(got) }()
	proctest.Eventually(t, "the dump shows "+strings.Join(want, "; "), func() bool {
		dump, err := s.ThreadDump(patient(t))
		if err != nil {
			t.Fatal(err)
		}
		got = Explain(dump)
		parts := regexp.MustCompile(`; | and | between `).Split(regexp.MustCompile(`:\d+( < \S+:\d+)*`).ReplaceAllString(got, ":N"), -1)
		slices.Sort(parts)
		return slices.Equal(parts, want)
	})
}

func TestExplainHooksThatDeadlock(t *testing.T) {
	eachJDK(t, 8, func(t *testing.T, j jdk) {
		s := start(t, j.app(t, "", "deadlock", "bystander"))
		s.Signal(t, syscall.SIGTERM)
		s.explains(t, "deadlock", `shutdown hook "Thread-0" in App.flush:N`, `shutdown hook "closer" in App.close:N`)
	})
}

func TestExplainHooksThatHang(t *testing.T) {
	eachJDK(t, 8, func(t *testing.T, j jdk) {
		s := start(t, j.app(t, "", "hang", "bystander", "exit", "locked"))
		s.explains(t, "")
		s.Signal(t, syscall.SIGTERM)
		s.explains(t, `shutdown hook "Thread-0" in App.await:N has not finished`,
			`shutdown hook "Thread-2" in App.exit:N calls System.exit, which never returns during a shutdown`,
			`shutdown hook "out [2Jbox" in App.save:N waits for a lock held by "hog" in App.await:N`)
	})
}

func TestExplainAfterSystemExit(t *testing.T) {
	eachJDK(t, 8, func(t *testing.T, j jdk) {
		cmd := j.app(t, "", "hang", "quits", "bystander")
		input, _ := cmd.StdinPipe()
		s := start(t, cmd)
		if _, err := io.WriteString(input, "\n"); err != nil {
			t.Fatal(err)
		}
		s.explains(t, `probable shutdown hook "Thread-0" in App.await:N has not finished`)
	})
}

const (
	runnerStack = "\"SIGTERM handler\" #90 daemon\n\tat java.lang.ApplicationShutdownHooks.runHooks(ApplicationShutdownHooks.java:114)\n"
	agentStack  = "\"softstop-last\" #30\n\tat java.lang.Thread.join(Thread.java:1)\n\tat softstop.Hooks.run(Hooks.java:2)\n"
	hookStack   = "\"say \"bye\"\" #20 [7]\n\tat com.acme.Outbox$Flush.run(shop@1.0/Outbox.java:88)\n"
	callers     = "\tat com.acme.Outbox.close(Outbox.java:40)\n\tat java.util.List.forEach(List.java:1)\n" +
		"\tat com.acme.Shop.stop(Shop.java:12)\n\tat com.acme.Main.lambda$main$0(Main.java:5)\n"
)

func TestExplainText(t *testing.T) {
	const hook = `shutdown hook "say "bye"" in Outbox$Flush.run:88 has not finished`
	for dump, want := range map[string]string{
		"":                                   "",
		hookStack:                            "",
		runnerStack + hookStack + callers:    `shutdown hook "say "bye"" in Outbox$Flush.run:88 < Outbox.close:40 < Shop.stop:12 has not finished`,
		runnerStack:                          "waiting for a shutdown hook that the thread dump does not show",
		runnerStack + agentStack + hookStack: hook,
		runnerStack + strings.Repeat(hookStack, 11): strings.Repeat(hook+"; ", 8) + "3 more",
	} {
		if got := Explain(dump); got != want {
			t.Errorf("%q: got %q, want %q", dump, got, want)
		}
	}
}
