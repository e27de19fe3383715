package source

import (
	"testing"
	"time"

	"softstop.example/softstop/proc"
)

func TestWhatEarnsTimeAfterTerm(t *testing.T) {
	const looks, timeout = 50, 10 * time.Second
	type at = func(look int64) reading
	writes := func(w proc.Writes) reading { return reading{workers: 1, Writes: w} }
	for _, c := range []struct {
		name  string
		at    at
		earns bool
	}{
		{"nothing", func(int64) reading { return writes(proc.Writes{}) }, false},
		{"a record a second", func(n int64) reading { return writes(proc.Writes{Bytes: n / 5 * 8, Calls: n / 5}) }, true},
		{"one late write", func(n int64) reading { return writes(proc.Writes{Bytes: n / 45 * 99, Calls: n / 45}) }, false},
		{"writes that ended early", func(n int64) reading { return writes(proc.Writes{Bytes: min(n, 20) * 99, Calls: min(n, 20)}) }, false},
		{"a log", func(n int64) reading { return writes(proc.Writes{Bytes: n * 99, Calls: n, Logged: n * 99}) }, false},
		{"wake-ups", func(n int64) reading { return writes(proc.Writes{Bytes: n * 8, Calls: n, EventFD: true}) }, false},
		{"an open file", func(n int64) reading { return writes(proc.Writes{Calls: n, Modified: n}) }, true},
		{"a file that another writes", func(n int64) reading { return writes(proc.Writes{Modified: n}) }, false},
		{"jobs ending", func(n int64) reading { return reading{workers: int(9 - n/20)} }, true},
		{"idle workers leaving", func(n int64) reading { return reading{workers: int(9 - min(n, 5))} }, false},
		{"a loop around sleep", func(n int64) reading { return reading{workers: int(1 + min(1, (n+1)%45))} }, false},
	} {
		var f finishing
		began := time.Now()
		for look := range int64(looks) {
			r := c.at(look)
			r.at = began.Add(timeout / looks * time.Duration(look))
			f.add(r)
		}
		if until, why := f.earned(began, timeout); until.After(began.Add(timeout)) != c.earns {
			t.Errorf("%s: it has until %s (%s)", c.name, until.Sub(began), why)
		}
	}
}
