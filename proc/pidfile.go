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
)

// byPidfile returns the process that a pidfile names. With settled, other selectors will confirm it, so a process
// that is younger than the file is not refused.
func (t *Table) byPidfile(path string, settled bool) ([]*Process, error) {
	const otherwise = "select the process by name or port instead"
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
	found, err := t.byPID(pid)
	if fault.IsNoMatch(err) {
		return nil, fault.NoMatch("pidfile %s is stale: no process has PID %d", path, pid).Try("the service is not running; or %s", otherwise)
	}
	if err != nil {
		return nil, err
	}
	p := found[0]
	if late := p.Stat().Started.Sub(info.ModTime()); late > 2*time.Second && !settled {
		return nil, fault.New("pidfile %s is stale: %s started %s after it was written", path, p, late.Round(time.Second)).
			Try("the PID has been reused; remove the file, or %s", otherwise)
	}
	// Whoever can write the file, or point a link at another, chooses who is signalled.
	for _, info := range []fs.FileInfo{info, link} {
		if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != 0 && owner != p.Status().UID && owner != p.Status().EUID {
			return nil, fault.New("pidfile %s belongs to %s, but %s runs as %s", path, UserName(owner), p, p.User()).Try(otherwise)
		}
	}
	return found, nil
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
