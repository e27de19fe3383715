package proc

import (
	"bytes"
	"io/fs"
	"math"
	"os"
	"strings"
	"syscall"

	"softstop.example/softstop/proc/procfs"
)

// Writes is how much some processes have written so far, to anything. Outside Linux it is zero.
type Writes struct {
	// Bytes and Calls count every write(2), and Logged is the size of the logs that the processes have open.
	Bytes, Calls, Logged int64
	// Modified is when the latest of their other open files was written to, in nanoseconds.
	Modified int64
	// EventFD means that one of them has an eventfd, with which a runtime wakes itself by writing 8 bytes.
	EventFD bool
}

// WritesOf reads the counters before the sizes, so a line that is logged in between never passes for other writing.
func WritesOf(processes []*Process) (w Writes) {
	for _, p := range processes {
		written, calls := readCounters(p.PID, "io")
		w.Bytes, w.Calls = w.Bytes+written, w.Calls+calls
	}
	seen := map[uint64]bool{}
	for _, p := range processes {
		w.addFiles(p.PID, seen)
	}
	return w
}

func readCounters(pid int, file string) (written, calls int64) {
	text, _ := procfs.Read(pid, file, nil)
	for line := range bytes.Lines(text) {
		switch key, value, _ := bytes.Cut(line, []byte(": ")); string(key) {
		case "wchar":
			written = procfs.Decimal(value)
		case "syscw":
			calls = procfs.Decimal(value)
		}
	}
	return written, calls
}

// WrittenByHooks returns the bytes that a JVM's running shutdown hooks have written. They are the threads that are no
// older than the one which handles TERM, softstop's own aside.
func (p *Process) WrittenByHooks() (total int64) {
	tasks, _ := os.ReadDir(procfs.Path(p.PID, "task"))
	threads, since := map[string]procfs.Stat{}, int64(math.MaxInt64)
	for _, task := range tasks {
		text, _ := procfs.Read(p.PID, "task/"+task.Name()+"/stat", nil)
		thread, _ := procfs.ParseStat(text)
		threads[task.Name()] = thread
		if thread.Comm == "SIGTERM handler" {
			since = min(since, thread.Start)
		}
	}
	for id, thread := range threads {
		if thread.Start >= since && !strings.HasPrefix(thread.Comm, "softstop") && thread.Comm != "Attach Listener" {
			written, _ := readCounters(p.PID, "task/"+id+"/io")
			total += written
		}
	}
	return total
}

func (w *Writes) addFiles(pid int, seen map[uint64]bool) {
	const mostFiles = 1024
	dir, err := os.Open(procfs.Path(pid, "fd"))
	if err != nil {
		return
	}
	defer dir.Close()
	// The kernel lists them in order, so the standard output and error come before a copy of them.
	fds, _ := dir.Readdirnames(mostFiles)
	for _, fd := range fds {
		path, _ := procfs.Link(pid, "fd/"+fd)
		w.EventFD = w.EventFD || path == "anon_inode:[eventfd]"
		// A JVM keeps its counters in a file, whatever it is doing.
		if !strings.HasPrefix(path, "/") || strings.Contains(path, "/hsperfdata_") {
			continue
		}
		file := writableFile(procfs.Path(pid, "fd/"+fd))
		if file == nil {
			continue
		}
		inode := file.Sys().(*syscall.Stat_t).Ino
		if seen[inode] {
			continue
		}
		seen[inode] = true
		if fd == "1" || fd == "2" || strings.Contains(path, "/log/") || strings.Contains(path, "/logs/") {
			w.Logged += file.Size()
		} else {
			w.Modified = max(w.Modified, file.ModTime().UnixNano())
		}
	}
}

// writableFile describes the regular file that a descriptor writes to, or returns nil.
func writableFile(descriptor string) fs.FileInfo {
	link, err := os.Lstat(descriptor)
	if err != nil || link.Mode()&0o200 == 0 {
		return nil
	}
	file, err := os.Stat(descriptor)
	if err != nil || !file.Mode().IsRegular() {
		return nil
	}
	return file
}
