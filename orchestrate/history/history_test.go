package history

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

func fresh(t testing.TB) store {
	t.Helper()
	dir := proctest.Dir(t)
	t.Setenv("XDG_STATE_HOME", dir)
	return store(filepath.Join(dir, "softstop"))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s store) put(t testing.TB, name string, text []byte) {
	t.Helper()
	_ = os.MkdirAll(string(s), 0o700)
	if err := os.WriteFile(s.path(name), text, 0o600); err != nil {
		t.Fatal(err)
	}
}

// stop is a run with one target, whose events are 100 ms apart.
func stop(began time.Time) (events []event.Event) {
	hook := func(name string, state report.State, ms int64) report.Hook {
		return report.Hook{Name: name, State: state, MS: ms}
	}
	for i, body := range []event.Body{
		event.Plan{Verb: event.VerbStop, Targets: []event.Target{{ID: 1, Name: "orders", PID: 4388, Role: "app",
			Stages: []event.PlannedStage{{Stage: report.Drain, Action: "exec leave.sh secret", Label: "exec leave.sh", TimeoutMS: 10000}}}}},
		event.Countdown{Stage: report.Drain, Action: "exec leave.sh secret", Label: "exec leave.sh", Deadline: began.Add(10 * time.Second)},
		event.Hook{Hook: report.Hook{Name: "exec leave.sh", State: report.Running, Detail: "secret"}, Action: true},
		event.Hook{Hook: hook("exec leave.sh", report.Done, 0), Action: true},
		event.Phase{Phase: report.PhaseDraining},
		event.Pool{Name: "workers", State: report.Draining, Active: 3},
		event.Pool{Name: "workers", State: report.Draining, Active: 2},
		event.Pool{Name: "workers", State: report.Draining, Active: 1, Dropped: 4},
		event.Progress{Listener: event.ListenerClosed, Connections: new(2)},
		event.Signal{Signal: "TERM"},
		event.Hook{Hook: hook("outbox", report.Done, 2500)},
		event.Note{Text: "pool workers is slow"},
		event.Result{Step: event.StopStep, Outcome: event.Incomplete, ElapsedMS: 1200, Reason: "dropped 4 tasks", Log: []string{"secret"}},
		event.Summary{Counts: map[event.Outcome]int{event.Incomplete: 1}, ElapsedMS: 1300, Exit: 4},
	} {
		e := event.Event{Time: began.Add(time.Duration(i) * 100 * time.Millisecond), Body: body}
		switch body.(type) {
		case event.Plan, event.Summary:
		default:
			e.ID, e.Target, e.PID = 1, "orders", 4388
		}
		events = append(events, e)
	}
	return events
}

func recordAll(events []event.Event) (warnings []string) {
	feed := event.NewFeed()
	for _, e := range events {
		feed.Put(e)
	}
	feed.Close()
	Record(feed, func(text string) { warnings = append(warnings, text) })
	return warnings
}

const sampleID = "20270102-150405-000000"

var sampleTime = time.Date(2027, 1, 2, 15, 4, 5, 0, time.UTC)

func sample() []byte { return must(os.ReadFile("testdata/version1.jsonl")) }

func requireTheStop(t *testing.T, id string) {
	t.Helper()
	entry, events, err := Read(id)
	if err != nil {
		t.Fatal(err)
	}
	want := slices.Delete(stop(sampleTime), 6, 7) // a count between two others
	for i := range want {
		want[i].Body = withoutSecrets(want[i].Body)
	}
	if !reflect.DeepEqual(events, want) {
		t.Errorf("got  %+v\nwant %+v", events, want)
	}
	if got := fmt.Sprintln(entry.ID, entry.SudoUser, entry.Verb, entry.Targets, entry.Count, *entry.Summary, entry.Slowest); got != sampleID+
		" deploy stop [orders] 1 {map[incomplete:1] 0 1300 4} [{ orders hook outbox done 2500} { orders pool workers draining 700} { orders hook exec leave.sh done 100}]\n" {
		t.Errorf("entry: %s", got)
	}
}

func TestARunReadsBack(t *testing.T) {
	s, events := fresh(t), stop(sampleTime)
	t.Setenv("SUDO_USER", "deploy")
	if warnings := recordAll(events); warnings != nil {
		t.Fatal(warnings)
	}
	requireTheStop(t, "last")
	if !reflect.DeepEqual(events, stop(sampleTime)) {
		t.Error("the events that other consumers share were changed")
	}
	if text := must(os.ReadFile(s.path(sampleID + recordEnding))); strings.Contains(string(text), "secret") {
		t.Errorf("a secret is kept:\n%s", text)
	}
	if who := must(List(Query{}))[0].Who(); who != proc.UserName(os.Geteuid())+" (sudo by deploy)" {
		t.Errorf("who: %s", who)
	}
	_ = filepath.Walk(string(s), func(path string, info fs.FileInfo, _ error) error {
		if info.Mode()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return nil
	})
}

// The sample is never written again: it stands for the files that users already have.
func TestVersion1StaysReadable(t *testing.T) {
	fresh(t).put(t, sampleID+recordEnding, sample())
	requireTheStop(t, sampleID)
}

func TestANewerVersionIsNamed(t *testing.T) {
	s := fresh(t)
	s.put(t, sampleID+recordEnding, sample())
	s.put(t, "20280101-000000-000000.jsonl", []byte(`{"time":7,"targets":{},"softstop_history":2}`+"\n"))
	if _, _, err := Read("last"); err == nil || !strings.Contains(err.Error(), "newer softstop") {
		t.Errorf("got %v", err)
	}
	if list := must(List(Query{})); len(list) != 2 || list[0].Unfinished != TooNew || list[1].Summary == nil {
		t.Errorf("got %+v", list)
	}
}

func TestARecordCutAnywhereIsRead(t *testing.T) {
	s, whole := fresh(t), sample()
	for size := 0; size < len(whole)-1; size += 7 {
		s.put(t, sampleID+recordEnding, whole[:size])
		entry, events, err := Read("last")
		want := max(0, strings.Count(string(whole[:size+1]), "\n")-1)
		if err != nil || entry.Unfinished != CutShort || !entry.Time.Equal(sampleTime) || len(events) != want {
			t.Fatalf("at %d bytes: %+v, %d events of %d, %v", size, entry, len(events), want, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample())
	f.Fuzz(func(t *testing.T, text []byte) {
		entry := readEntry(sampleID+recordEnding, strings.NewReader(string(text)))
		if (entry.Summary == nil) == (entry.Unfinished == "") || len(slowest(readEvents(text))) > slowestKept {
			t.Fatalf("%+v", entry)
		}
	})
}

func TestARunIsWrittenAsItHappens(t *testing.T) {
	fresh(t)
	feed, done := event.NewFeed(), make(chan struct{})
	go func() {
		Record(feed, func(text string) { t.Error(text) })
		close(done)
	}()
	for _, e := range stop(time.Now())[:2] {
		feed.Put(e)
	}
	proctest.Eventually(t, "the stage is on disk", func() bool {
		entry, events, _ := Read("last")
		return len(events) == 2 && entry.Unfinished == InProgress
	})
	feed.Close()
	<-done
}

func TestListAndIDs(t *testing.T) {
	s := fresh(t)
	recordAll([]event.Event{{Body: event.Plan{Verb: event.VerbStop}}, {Body: event.Summary{}}})
	if _, _, err := Read("last"); !fault.IsNoMatch(err) || must(List(Query{})) != nil {
		t.Fatalf("a plan with no targets was recorded: %v", err)
	}
	for range 3 {
		recordAll(stop(sampleTime))
	}
	s.put(t, "notes.jsonl", sample())
	if list := must(List(Query{Limit: 2})); len(list) != 2 || list[0].ID != "20270102-150405-000002" || len(must(List(Query{}))) != 3 {
		t.Fatalf("got %+v", list)
	}
	for _, id := range []string{"", "notes", "../softstop/" + sampleID} {
		if _, _, err := Read(id); !fault.IsNoMatch(err) {
			t.Errorf("%q: %v", id, err)
		}
	}
}

func TestAFolderThatCannotBeMadeIsOneWarning(t *testing.T) {
	if err := os.WriteFile(string(fresh(t)), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if warnings := recordAll(stop(sampleTime)); len(warnings) != 1 || !strings.Contains(warnings[0], "not a directory") {
		t.Fatal(warnings)
	}
}

func TestAFloodKeepsTheOutcome(t *testing.T) {
	s, events := fresh(t), stop(sampleTime)
	note := events[11]
	note.Body = event.Note{Text: strings.Repeat("x", 64<<10)}
	recordAll(slices.Insert(events, 11, slices.Repeat([]event.Event{note}, 200)...))
	entry, read, _ := Read("last")
	_, hasResult := read[len(read)-2].Body.(event.Result)
	if size := must(os.Stat(s.path(sampleID + recordEnding))).Size(); size > maxBytes || entry.Summary == nil || !hasResult {
		t.Fatalf("%d bytes, %+v", size, entry)
	}
}

func TestTheFolderIsBounded(t *testing.T) {
	s := fresh(t)
	const runs = keptBytes/block + 4*pruneAfter
	for i := range runs {
		recordAll(stop(sampleTime.Add(time.Duration(i) * time.Second)))
	}
	var last string
	for range 30 {
		last = must(SaveEvidence("orders", 1, strings.Repeat("x", 2*maxEvidence)))
	}
	pruning.Lock()
	defer pruning.Unlock()
	records, evidence := must(s.names(recordEnding)), must(s.names(evidenceEnding))
	if len(records) != keptBytes/block || records[0] != idAt(sampleTime.Add((runs-1)*time.Second))+recordEnding {
		t.Errorf("%d records, from %s", len(records), records[0])
	}
	if len(evidence)*maxEvidence > keptBytes+2*pruneAfter*block || !strings.HasSuffix(must(ReadEvidence(last)), cutMark) {
		t.Errorf("%d files of evidence", len(evidence))
	}
}

func TestEvidenceStaysInItsFolder(t *testing.T) {
	s := fresh(t)
	path := must(SaveEvidence("../../a b\x1b"+strings.Repeat("é", 300), 7, "stuck"))
	if filepath.Dir(path) != string(s) || must(ReadEvidence(path)) != "stuck" || must(os.Stat(path)).Mode() != 0o600 {
		t.Fatal(path)
	}
	link := s.path(sampleID + evidenceEnding)
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	s.put(t, "../"+sampleID+evidenceEnding, []byte("private"))
	for _, other := range []string{link, string(s) + "/../" + sampleID + evidenceEnding, s.path(tallyName), ""} {
		if text, err := ReadEvidence(other); err == nil {
			t.Errorf("%s was read: %q", other, text)
		}
	}
}

func TestRootKeepsOutOfAnotherUsersHome(t *testing.T) {
	nobody, home, roots := proctest.Nobody(t), proctest.Dir(t), proctest.Dir(t)
	for _, err := range []error{os.Chown(home, int(nobody.Uid), -1), os.Symlink(roots, home+"/link"), os.Symlink(home, roots+"/link")} {
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("HOME", home)
	for _, state := range []string{"", "relative", home + "/new/state", home + "/link", roots + "/link"} {
		t.Setenv("XDG_STATE_HOME", state)
		if s := must(locate()); strings.HasPrefix(string(s), "/tmp/") || !filepath.IsAbs(string(s)) {
			t.Errorf("with %q it is in %s", state, s)
		}
	}
}

func BenchmarkRecord(b *testing.B) {
	for _, targets := range []int{1, 1000} {
		b.Run(fmt.Sprint(targets), func(b *testing.B) {
			fresh(b)
			one := stop(sampleTime)
			plan := one[0].Body.(event.Plan)
			plan.Targets = slices.Repeat(plan.Targets, targets)
			events := slices.Concat([]event.Event{{Body: plan}}, slices.Repeat([]event.Event{one[1], one[9], one[12]}, targets), one[13:])
			for b.Loop() {
				events[0].Time = time.Now()
				recordAll(events)
			}
		})
	}
}

func TestFilesHoldNoTerminalEscapes(t *testing.T) {
	s := fresh(t)
	saved := must(os.ReadFile(must(SaveEvidence("a", 7, "\x1b[2Jone\r\u009b\u202e\n\tat two\n"))))
	proctest.Equal(t, "the evidence", string(saved), `\x1b[2Jone\x0d\x9b\u202e`+"\n\tat two\n")

	recordAll(append(stop(sampleTime), event.Event{Body: event.Note{Text: "\u009b2J\x7f"}}))
	record := string(must(os.ReadFile(s.path(must(s.names(recordEnding))[0]))))
	if !strings.Contains(record, `\u009b2J\u007f`) {
		t.Errorf("the record:\n%q", record)
	}
}
