// Package released opens what release 0.1 wrote or accepted. The records in testdata/history are as it wrote them.
// Beside each file in testdata/files is what it read there, as JSON with the zero values left out.
package released

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestMain(m *testing.M) { proctest.Main(m) }

func glob(t *testing.T, pattern string) []string {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return paths
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	proctest.Must(t, err)
	return string(text)
}

func decode(t *testing.T, text string) (value any) {
	t.Helper()
	proctest.Must(t, json.Unmarshal([]byte(text), &value))
	return value
}

// keeps requires that every value of then is in its place in now. Objects may have gained fields.
func keeps(t *testing.T, path string, now, then any) {
	t.Helper()
	switch then := then.(type) {
	case nil:
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range then {
			keeps(t, path+"."+name, fields[name], value)
		}
	case []any:
		items, _ := now.([]any)
		proctest.Equal(t, "the length of "+path, len(items), len(then))
		for i := range min(len(items), len(then)) {
			keeps(t, fmt.Sprintf("%s[%d]", path, i), items[i], then[i])
		}
	default:
		proctest.Equal(t, path, now, then)
	}
}

func TestFilesAreReadAsTheyWere(t *testing.T) {
	for _, path := range glob(t, "testdata/files/*.yaml") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			file, err := config.Parse("/srv/softstop.yaml", []byte(read(t, path)))
			proctest.Must(t, err)
			now, err := json.Marshal(file)
			proctest.Must(t, err)
			keeps(t, "file", decode(t, string(now)), decode(t, read(t, strings.TrimSuffix(path, "yaml")+"json")))
		})
	}
}

func TestStatusListsEveryServiceOfAFile(t *testing.T) {
	for _, path := range glob(t, "testdata/files/*.yaml") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			file, err := config.Parse("/srv/softstop.yaml", []byte(read(t, path)))
			proctest.Must(t, err)
			forAnotherMachine := func(s *config.Service) bool { return s.Hosts != nil || s.Selector.User == "app" }
			if slices.ContainsFunc(file.Services, forAnotherMachine) || len(file.Services) == 0 {
				return
			}
			call := e2e.Start(t, e2e.Command(t, "status", "--config", path, "--stack"))
			call.Wait(t)
			for _, service := range file.Services {
				if !strings.Contains(call.Stdout(), service.Name) {
					t.Errorf("status has no row for %s", service.Name)
				}
			}
		})
	}
}

func TestTheHistoryOpensWhole(t *testing.T) {
	state := proctest.Dir(t)
	proctest.Must(t, os.Chmod(state, 0o700))
	proctest.Must(t, os.Mkdir(state+"/softstop", 0o700))
	t.Setenv("XDG_STATE_HOME", state)
	records := glob(t, "testdata/history/*.jsonl")
	for _, path := range records {
		proctest.Must(t, os.WriteFile(filepath.Join(state, "softstop", filepath.Base(path)), []byte(read(t, path)), 0o600))
	}
	list := e2e.Run(t, 0, "history").Says("sudo by deploy", "1 incomplete, 1 killed", "1 held", "1 drained", "1 failed", "cut short")
	for _, path := range records {
		id := strings.TrimSuffix(filepath.Base(path), ".jsonl")
		list.Says(id)
		_, recorded, _ := strings.Cut(read(t, path), "\n")
		// A reason no longer repeats the path that is in "evidence".
		withoutPaths := regexp.MustCompile(`; see /[^"]*\.txt`).ReplaceAllString(recorded, "")
		keeps(t, id, byTime(t, e2e.Run(t, 0, "history", "--json", id).Stdout()), byTime(t, withoutPaths))
		timeline := e2e.Run(t, 0, "history", id)
		for line := range strings.Lines(recorded) {
			var e struct{ Event, Target, Outcome, Reason string }
			proctest.Must(t, json.Unmarshal([]byte(line), &e))
			if e.Event == "result" {
				timeline.Says(e.Target, e.Outcome, e.Reason)
			}
		}
	}
}

// byTime puts events under their kind, target and time, since a record has some of them out of order.
func byTime(t *testing.T, lines string) map[string]any {
	events := map[string]any{}
	for line := range strings.Lines(lines) {
		e, _ := decode(t, line).(map[string]any)
		events[fmt.Sprint(e["event"], " ", e["id"], " ", e["name"], " ", e["time"])] = e
	}
	return events
}
