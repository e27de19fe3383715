package history

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

// Follower reads the record that another softstop is writing.
type Follower struct {
	file   *os.File
	offset int64
	pid    int
}

// Follow opens the record in which another softstop tells of the target with a PID. It is found among that softstop's
// descriptors, whoever's history it is in, and read with its rights. Follow is nil if there is none to be read yet.
func Follow(softstop *proc.Process, pid int) *Follower {
	descriptors, _ := os.ReadDir(procfs.Path(softstop.PID, "fd"))
	for _, descriptor := range descriptors {
		fd := "fd/" + descriptor.Name()
		link, _ := procfs.Link(softstop.PID, fd)
		if _, ours := timeOf(path.Base(link)); !ours || !strings.HasSuffix(link, recordEnding) {
			continue
		}
		file, err := inside.View{User: softstop.View().User}.Open(procfs.Path(softstop.PID, fd), os.O_RDONLY, 0)
		if err != nil {
			continue
		}
		// A console can carry out several runs at once.
		f := &Follower{file: file, pid: pid}
		if bytes.Contains(f.unread(), f.mark()) {
			return f
		}
		file.Close()
	}
	return nil
}

// mark is in every line about the target.
func (f *Follower) mark() []byte { return fmt.Appendf(nil, `"pid":%d,`, f.pid) }

// unread returns whole lines.
func (f *Follower) unread() []byte {
	text, _ := io.ReadAll(io.NewSectionReader(f.file, f.offset, max(0, 2*maxBytes-f.offset)))
	return text[:bytes.LastIndexByte(text, '\n')+1]
}

// Next returns the target's events since the last call.
func (f *Follower) Next() (bodies []event.Body) {
	text, mark := f.unread(), f.mark()
	f.offset += int64(len(text))
	for line := range bytes.Lines(text) {
		var e event.Event
		if !bytes.Contains(line, mark) || e.UnmarshalJSON(line) != nil {
			continue
		}
		if e.PID == f.pid && e.Host == "" && event.Valid(e.Body) {
			bodies = append(bodies, e.Body)
		}
	}
	return bodies
}

// Close ends the reading.
func (f *Follower) Close() { f.file.Close() }
