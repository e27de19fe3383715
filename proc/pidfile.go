package proc

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

const otherwise = "select the process by name or port instead"

// pidfile is what a pidfile says, with the facts that tell whether to believe it.
type pidfile struct {
	path    string
	pid     int
	written time.Time
	// owners are those of the file and of the link to it.
	owners [2]int
}

func readPidfile(path string) (*pidfile, error) {
	file, err := inside.View{User: inside.User{UID: os.Geteuid(), GID: os.Getegid()}}.Open(path, os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.NoMatch("pidfile %s does not exist", path).Try("the service may not be running; or %s", otherwise)
	}
	if err != nil {
		return nil, fault.New("cannot read pidfile: %v", err).Try(otherwise)
	}
	defer file.Close()
	info, statErr := file.Stat()
	link, linkErr := os.Lstat(path)
	text, readErr := io.ReadAll(io.LimitReader(file, 4096))
	if err := errors.Join(statErr, linkErr, readErr); err != nil {
		return nil, fault.New("cannot read pidfile: %v", err).Try(otherwise)
	}
	pid, err := parsePidfile(text)
	if err != nil {
		return nil, fault.New("pidfile %s %v", path, err).Try("its first line must be the PID; or %s", otherwise)
	}
	owner := func(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
	return &pidfile{path, pid, info.ModTime(), [2]int{owner(info), owner(link)}}, nil
}

// byPidfile returns the process that a pidfile names, with the rest of its pipeline. The number may since have gone to
// a thread, or to a later process. With hasPort the caller has better proof than the age, which a clock that has been
// set forward makes wrong.
func (t *Table) byPidfile(f *pidfile, hasPort bool) ([]*Process, error) {
	found, err := t.byPID(f.pid)
	if fault.IsNoMatch(err) || t.Get(f.pid).isThread() {
		return nil, fault.NoMatch("pidfile %s is stale: no process has PID %d", f.path, f.pid).Try("the service is not running; or %s", otherwise)
	}
	if err != nil {
		return nil, err
	}
	if late := bornBy(found[0]).Sub(f.written); late > f.slack() && !hasPort {
		stale := fault.NoMatch("pidfile %s is stale: %s started %s after it was written", f.path, found[0], late.Round(10*time.Millisecond))
		return nil, YoungerError{stale.Try("its PID has been reused, and the service is not running; or %s", otherwise), found[0]}
	}
	return t.pipelineTo(found[0]), nil
}

// YoungerError says that a pidfile is older than the process that has its PID.
type YoungerError struct {
	error
	Process *Process
}

func (e YoungerError) Unwrap() error { return e.error }

// bornBy is a process's start by the calendar. Setting the clock forward moves the start that the kernel gives, but not
// the time of its folder in /proc, which is when that was first looked at.
func bornBy(p *Process) time.Time {
	if info, err := os.Stat(procfs.Path(p.PID, "")); err == nil && info.ModTime().Before(p.Stat().Started) {
		return info.ModTime()
	}
	return p.Stat().Started
}

// slack is how much too early the file's time may be.
func (f *pidfile) slack() time.Duration {
	if f.written.Nanosecond() == 0 { // the file system keeps only seconds
		return 2 * time.Second
	}
	return 100 * time.Millisecond
}

// checkOwner refuses a process that the file is no proof of.
func (f *pidfile) checkOwner(p *Process) error {
	// Whoever can write the file, or point a link at another, chooses who is signalled.
	for _, owner := range f.owners {
		if owner != 0 && owner != p.Status().UID && owner != p.Status().EUID {
			return fault.New("pidfile %s belongs to %s, but %s runs as %s", f.path, UserName(owner), p, p.User()).Try(otherwise)
		}
	}
	return nil
}

func parsePidfile(raw []byte) (int, error) {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	line := strings.TrimSpace(string(decoded))
	if end := strings.IndexAny(line, "\r\n"); end >= 0 {
		line = strings.TrimSpace(line[:end])
	}
	pid, err := strconv.ParseInt(line, 10, 32)
	switch {
	case line == "":
		return 0, errors.New("is empty")
	case err != nil:
		return 0, errors.New("does not start with a number that can be a PID")
	case pid <= 0:
		return 0, errors.New("holds " + line + ", which is not the PID of one process")
	}
	return int(pid), nil
}
