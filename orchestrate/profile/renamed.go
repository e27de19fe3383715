package profile

import (
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/procfs"
)

// renamedStore names the profile of a store whose executable was copied under another name, or returns "".
// Each test begins with what has been read already, since nearly every process comes this far.
func renamedStore(p *proc.Process) string {
	switch {
	case hasAddressTitle(p) && hasThread(p, "bio_close_file"):
		return "redis"
	// Only the postmaster ignores both of these, and it works in its data folder.
	case p.Ignores(proc.Signal(syscall.SIGTTIN)) && p.Ignores(proc.Signal(syscall.SIGXFSZ)) && ownsDataFolder(p):
		return "postgres"
	}
	return ""
}

// hasAddressTitle finds a title such as "cache 127.0.0.1:6379" or "cache unixsocket:/run/cache.sock".
func hasAddressTitle(p *proc.Process) bool {
	_, rest, _ := strings.Cut(p.Args()[0], " ")
	return len(p.Args()) == 1 && strings.Contains(rest, ":")
}

func hasThread(p *proc.Process, name string) bool {
	threads, _ := os.ReadDir(procfs.Path(p.PID, "task"))
	for _, thread := range threads[:min(len(threads), 256)] {
		if comm, _ := procfs.Read(p.PID, "task/"+thread.Name()+"/comm", nil); string(comm) == name+"\n" {
			return true
		}
	}
	return false
}

func ownsDataFolder(p *proc.Process) bool {
	view := p.View()
	text, _ := view.ReadFile(path.Join("/", p.Cwd(), "postmaster.pid"), 32)
	return strings.HasPrefix(string(text), strconv.Itoa(view.InnerPID)+"\n")
}
