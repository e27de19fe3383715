package local_test

import (
	"os/exec"
	"slices"
	"testing"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/local"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

func TestTheListHasWhatWasStartedButNotTheLinks(t *testing.T) {
	service, link := proctest.Start(t, exec.Command("sleep", "600")), exec.CommandContext(t.Context(), "sleep", "601")
	if err := link.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = link.Wait() })
	listing, err := local.New(nil).List(t.Context(), orchestrate.Selection{}, 0)
	listed := func(pid int) bool {
		return slices.ContainsFunc(listing.Rows, func(row orchestrate.Row) bool { return row.PID == pid })
	}
	if err != nil || !listed(service.PID) || listed(link.Process.Pid) {
		t.Errorf("got %+v, %v", listing.Rows, err)
	}
}
