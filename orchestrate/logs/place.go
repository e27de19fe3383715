// Package logs finds a process's log and reads it: with the rights of the process that writes it, in bounded memory,
// and across rotation. The lines are untrusted text.
package logs

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"softstop.example/softstop/orchestrate/supervisor"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

// Place is where a log is: in one file, in one for each of standard output and error, or in the journal.
type Place struct {
	Files []File
	// Others are the paths of its other logs.
	Others  []string
	journal journalUnit
}

// File is a log file, and as whom it is read.
type File struct {
	Path string
	view inside.View
	// writer is nil for the log of a service that is not running.
	writer *proc.Process
	// descriptor is the writer's link in /proc, which reaches the file when its path does not.
	descriptor string
	written    time.Time
	size       int64
}

func (p Place) String() string {
	if p.journal.name != "" {
		return "the journal of " + p.journal.name
	}
	return strings.Join(paths(p.Files), ", ")
}

func (p Place) has(path string) bool {
	return slices.Contains(p.Others, path) || slices.Contains(paths(p.Files), path)
}

func paths(files []File) (list []string) {
	for _, file := range files {
		list = append(list, file.Path)
	}
	return list
}

// At is the log at a path that the file gives. main is nil if the service is not running.
func At(path string, main *proc.Process) Place {
	if main == nil {
		return Place{Files: []File{{Path: path, view: inside.View{User: controller(path)}}}}
	}
	return Place{Files: []File{{Path: path, view: main.View(), writer: main}}}
}

// controller is the first user other than root who could redirect a path, or else the caller.
func controller(name string) inside.User {
	user := inside.User{UID: os.Geteuid(), GID: os.Getegid()}
	resolved, _ := filepath.EvalSymlinks(path.Dir(name))
	for _, at := range []string{resolved, name} {
		for ; len(at) > 1; at = path.Dir(at) {
			info, err := os.Lstat(at)
			if err != nil {
				continue
			}
			if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 {
				const noGroup = 65534
				user = inside.User{UID: int(owner.Uid), GID: noGroup}
			}
		}
	}
	return user
}

// Find looks for the log of a target, whose main process is the first of its tree.
func Find(table *proc.Table, tree []*proc.Process) (Place, error) {
	main := tree[0]
	output := outputOf(table, main, 0)
	own := ownLogs(tree, output)
	if len(own)+len(output) == 0 {
		own = signedBy(main)
	}
	unit, user := supervisor.UnitOf(main.PID)
	// What cron or a CI runner has started is in their unit, and does not write their log.
	_, supervised := supervisor.NewNames(table).Of(main)
	hasJournal := unit != "" && supervised && writesToJournal(main)
	switch {
	case hasJournal && len(output) == 0 && (len(own) == 0 || isDull(own[0])):
		return Place{journal: journalUnit{unit, user, main.UID()}, Others: paths(own)}, nil
	case len(own) > 0 && speaksFor(own[0], output):
		return Place{Files: own[:1], Others: paths(slices.Concat(output, own[1:]))}, nil
	case len(output) > 0:
		return Place{Files: output, Others: paths(own)}, nil
	}
	return Place{}, notFound(main)
}

// speaksFor reports whether a log that a program keeps itself says more than its output. Many print only a banner.
func speaksFor(own File, output []File) bool {
	const together = 2 * time.Second
	return !slices.ContainsFunc(output, func(file File) bool {
		return file.size > 0 && (isDull(own) || own.written.Sub(file.written) < together)
	})
}

func writesToJournal(p *proc.Process) bool {
	link, err := procfs.Link(p.PID, "fd/1")
	// A daemon closes its output and calls syslog. The journal may be open to an operator when /proc is not.
	return strings.HasPrefix(link, "socket:") || link == os.DevNull || os.IsPermission(err)
}

func notFound(main *proc.Process) error {
	link, err := procfs.Link(main.PID, "fd/1")
	switch {
	case os.IsPermission(err):
		return fault.New("the open files of %s cannot be read", main).Try("run softstop as user %s, or with sudo", main.User())
	case err != nil:
		link = "closed"
	case strings.HasPrefix(link, "pipe:"), strings.HasPrefix(link, "socket:"):
		link = "a " + link[:strings.IndexByte(link, ':')]
	}
	return fault.NoMatch("%s has no log file open, and its output is %s", main, link).Try("name its log with log: in softstop.yaml")
}
