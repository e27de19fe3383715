package e2e

import (
	"strings"
	"testing"

	"softstop.example/softstop/proc/proctest"
)

func TestOnlyCallsOnOwnPIDsRunWithoutNamespaces(t *testing.T) {
	for call, want := range map[string]bool{
		"stop 7":                           true,
		"stop --json --drain 12 7":         true,
		"kill 7 --term-timeout=1":          true,
		"stop 7 8":                         false,
		"stop --json":                      false,
		"stop --drain 7":                   false,
		"stop 7 nginx":                     false,
		"stop :7":                          false,
		"stop --match 7":                   false,
		"stop 7 --stack":                   false,
		"stop --term-timeout=1 java 7":     false,
		"stop 7 --a-flag-of-a-later-build": false,
		"restart 7":                        false,
		"":                                 false,
	} {
		proctest.Equal(t, call, selectsOnly(func(pid int) bool { return pid == 7 }, strings.Fields(call)), want)
	}
}
