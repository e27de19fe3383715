package policy_test

import (
	"fmt"
	"testing"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

func TestWhenAWorkerCutsItsJobs(t *testing.T) {
	handles := catches(proc.TERM, proc.QUIT, proc.INT)
	noDrain := flags(config.Rules{Drain: config.StageRules{None: true}})
	for _, c := range []struct {
		name  string
		facts []given
		want  string
	}{
		{"celery at QUIT", []given{profile("celery")}, "0s"},
		{"celery with no drain", []given{profile("celery"), noDrain}, "0s"},
		{"rq at its second TERM", []given{profile("rq")}, "0s"},
		{"rq, whose first TERM cuts nothing", []given{profile("rq"), noDrain}, "<nil>"},
		{"sidekiq at its own limit", []given{profile("sidekiq")}, "25s"},
		{"a signal that the profile says nothing of", []given{profile("celery"), flags(config.Rules{Terminate: by(proc.TERM)})}, "<nil>"},
	} {
		if got := fmt.Sprint(decide(append(c.facts, handles)).Jobs.CutAfter); got != c.want {
			t.Errorf("%s: after %s, want %s", c.name, got, c.want)
		}
	}
}
