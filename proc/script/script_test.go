package script

import "testing"

func TestRepeats(t *testing.T) {
	for text, want := range map[string]bool{
		"while true; do node app.js; sleep 1; done":                              true,
		"until node app.js; do echo again; done":                                 true,
		"for ((;;)); do node app.js & wait $!; done":                             true,
		`while [ ! -e stop ]; do node "$DIR/app.js" & wait; done`:                true,
		"while sleep 5; do pgrep node || node app.js & done":                     true,
		"while [ 1 ]; do check || (node app.js &); sleep 5; done":                true,
		"while [ -e up ]; do kill -0 $pid || { node app.js & pid=$!; }; done":    true,
		`run() { "$@"; }; while :; do run "$@"; done`:                            true,
		"node --version; test -e app.js; while :; do ./start.sh; done":           true,
		"for i in 1 2; do (while :; do node app.js; done) & done; wait":          true,
		"while [ $i -lt 9 ]; do (until node app.js; do :; done) & done; wait":    true,
		"while true; do node app.js | tee log; done":                             true,
		"while true; node app.js; end":                                           true,
		"while [ $i -lt 1000 ]; do node app.js & i=$((i+1)); done; wait":         false,
		`while [ $i -lt 1000 ]; do "$1" & i=$((i+1)); sleep 0.01; done; wait`:    false,
		"for ((i=0; i<1000; i++)); do node app.js & done; wait":                  false,
		"while read port; do node app.js $port & done <ports; wait":              false,
		"start() { node app.js & }; while ((i++ < 9)); do start; done; wait":     false,
		`until nc -z db 5432; do sleep 1; done; "$@"`:                            false,
		"until ./is-db-up; do sleep 1; done; node app.js":                        false,
		`while getopts v flag; do case $flag in v) set -x;; esac; done; $SERVER`: false,
		"node app.js & while true; do sleep 1; done":                             false,
		"node app.js & while true; do ./report-health; done":                     false,
		"echo 'this takes a while to start'; $SERVER":                            false,
		"unused() { while :; do node app.js; done; }; $SERVER":                   false,
		"again() { again; }; while :; do again; done":                            false,
	} {
		if got := Parse(text).Repeats("node", "app.js"); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestAChoreThatIsTheTargetRepeats(t *testing.T) {
	if !Parse("while :; do sleep 600; done").Repeats("sleep", "sleep") {
		t.Error("a sleep in a loop does not repeat")
	}
	if Parse("while [ $i -lt 9 ]; do sleep 600 & done; wait").Repeats("sleep", "sleep") {
		t.Error("a sleep that a loop has only started repeats")
	}
}

func FuzzParse(f *testing.F) {
	f.Add("f() { while :; do a=1; $x & f; done; }; f")
	f.Fuzz(func(t *testing.T, text string) {
		if s := Parse(text); s.Repeats("node", "app.js") && !s.Loops() {
			t.Fatal("it repeats a server with no loop")
		}
	})
}
