package remote

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/proc/fault"
)

func TestHostNames(t *testing.T) {
	for _, host := range []string{"web-1", "deploy@web_1.internal", "ssh://me@web:2222", "::1", "me@fe80::1%eth0", " a , b"} {
		if _, err := New(Options{Hosts: []string{host}}); err != nil {
			t.Error(err)
		}
	}
	for host, want := range map[string]string{
		"": "empty", "a,": "empty", "-oProxyCommand=x": "option", "a, -v": "option", "me@-x": "option", "ssh://-x": "option",
		"a b": "not the name", "a;b": "not the name", "$(x)": "not the name", "a`x`": "not the name", "a\nb": "not the name",
	} {
		_, err := New(Options{Hosts: []string{host}})
		refuses(t, err, want)
	}
}

func TestSelectionIsDivided(t *testing.T) {
	type selection = orchestrate.Selection
	for _, c := range []struct {
		hosts []string
		all   selection
		want  string
	}{
		{nil, selecting("app", "proxy", ":80"), "a[app] b[app] [proxy :80] "},
		{nil, selecting(" db "), "a[ db ] "},
		{nil, selection{Stack: true, Words: []string{"db"}}, "[--stack] a[db --stack] b[--stack] "},
		{nil, selection{Patterns: []string{"x"}, Pidfiles: []string{"p"}}, "[x p] "},
		{nil, selection{}, "[] a[app db] b[app] "},
		{[]string{"b,c"}, selection{}, "b[] c[] "},
		{[]string{"b,c"}, selecting("app", "proxy", ":80"), "b[app proxy :80] c[proxy :80] "},
		{[]string{"b,c"}, selection{Stack: true}, "b[--stack] c[--stack] "},
		{[]string{"b,c"}, selection{Patterns: []string{"x"}}, "b[x] c[x] "},
		{[]string{"b"}, selecting("42"), "b[42] "},
		{[]string{"b,c"}, selecting("42"), "PID 42 is another process on each of the 2 hosts"},
		{[]string{"b,c"}, selecting("db"), "service db is not on b or c"},
		{[]string{"b"}, selecting("caf\xe9"), `the selector "caf\xe9" is not UTF-8, and cannot be sent to a host`},
	} {
		got := ""
		s, err := newWorld(t, stack, c.hosts...).divide(c.all)
		if err != nil {
			got, s = err.Error(), &shares{}
		}
		for _, host := range s.hosts {
			selectors := slices.Concat(s.of[host].Words, s.of[host].Patterns, s.of[host].Pidfiles)
			if s.of[host].Stack {
				selectors = append(selectors, "--stack")
			}
			got += fmt.Sprint(host, selectors, " ")
		}
		if got != c.want {
			t.Errorf("%v on %v: got %q, want %q", c.all, c.hosts, got, c.want)
		}
	}
}

func TestAHostWithNoPartIsRefused(t *testing.T) {
	refuses(t, newWorld(t, stack, "a,typo").Connect(t.Context(), selecting("app")), "none of the selected services is on typo")
}

func names(rows []orchestrate.Row) (list []string) {
	for _, row := range rows {
		list = append(list, row.Name+"@"+row.Host)
	}
	return list
}

func TestFind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "", "a,b")
		w.machines["a"].absent, w.machines["b"].absent = []string{"x", "z"}, []string{"yy", "z"}
		rows, _ := w.Find(t.Context(), selecting("x", "yy", "x"), false)
		same(t, names(rows), "x@b", "yy@a")
		if _, err := w.Find(t.Context(), selecting("x", "z"), false); !fault.IsNoMatch(err) {
			t.Errorf("got %v for a selector that matches nowhere", err)
		}
		odd := orchestrate.Selection{Patterns: []string{`"a b" '$(x)'; \` + "\n\x1e"}, Pidfiles: []string{"`x`"}, User: "<é>"}
		if _, err := w.Find(t.Context(), odd, true); err != nil || !reflect.DeepEqual(w.machines["b"].asked, odd) {
			t.Errorf("the host was asked for %+v: %v", w.machines["b"].asked, err)
		}
	})
}

func TestFindStackKeepsTheRestOfAHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, stack)
		w.machines["a"].absent = []string{"app"}
		rows, _ := w.Find(t.Context(), orchestrate.Selection{Stack: true}, false)
		same(t, names(rows)[1:], "app@b", "db@a")
	})
}

func TestRefsGoToTheirHostAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "", "a,b,c")
		a, b := orchestrate.Ref{Host: "a", PID: 1, Stamp: 1 << 60}, orchestrate.Ref{Host: "b", PID: 1}
		figures, _ := w.Measure(t.Context(), []orchestrate.Ref{a, b}, &orchestrate.Settings{})
		if want := []orchestrate.Figures{{Ref: a, StopsBy: "a"}, {Ref: b, StopsBy: "b"}}; !reflect.DeepEqual(figures, want) {
			t.Errorf("got %+v", figures)
		}
		if details, err := w.Details(t.Context(), b, orchestrate.Settings{}, true); details.Row.Ref != b || details.Stacks != "b" {
			t.Errorf("got %+v, %v", details, err)
		}
		if activity, err := w.Activity(t.Context(), b); activity.Health.Reason != "b" || activity.Busy == nil {
			t.Errorf("got %+v, %v", activity, err)
		}
		log, _ := w.Log(t.Context(), b, orchestrate.LogQuery{After: "cursor"})
		same(t, log.Lines, "b", "cursor")
		if text, err := w.Evidence(t.Context(), "b", "/x"); text != "b/x" {
			t.Errorf("got %q, %v", text, err)
		}
		if w.machines["b"].dials.Load() != 1 || w.machines["c"].dials.Load() != 0 {
			t.Error("a host was connected to needlessly")
		}
	})
}

func TestListOutlivesAHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, stack, "a,b")
		var version uint64
		shows := func(want ...string) {
			t.Helper()
			synctest.Wait()
			listing, err := w.List(t.Context(), orchestrate.Selection{}, version)
			if err != nil || (listing.Version == version) != (want == nil) {
				t.Errorf("version %d after %d: %v", listing.Version, version, err)
			}
			if len(listing.Loads) == 0 || listing.Loads[0].Host != "a" {
				t.Errorf("the loads are %v", listing.Loads)
			}
			version = listing.Version
			same(t, names(listing.Rows), want...)
		}
		shows("v1@a", "db@a", "v1@b")
		shows()
		w.machines["b"].version++
		shows("v1@a", "db@a", "v2@b")
		w.machines["b"].cut()
		shows("v1@a", "db@a", "(no link)@b")
		shows()
		time.Sleep(redial)
		_, _ = w.host("b")
		shows("v1@a", "db@a", "v2@b")
	})
}
