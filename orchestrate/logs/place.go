// Package logs finds a process's log and reads it: with the rights of the process that writes it, in bounded memory,
// and across rotation. The lines are untrusted text.
package logs

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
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
	switch {
	case len(own) > 0 && speaksFor(own[0], output):
		return Place{Files: own[:1], Others: paths(slices.Concat(output, own[1:]))}, nil
	case len(output) > 0:
		return Place{Files: output, Others: paths(own)}, nil
	}
	if unit, user := supervisor.UnitOf(main.PID); unit != "" && writesToJournal(main) {
		return Place{journal: journalUnit{unit, user, main.UID()}}, nil
	}
	return Place{}, notFound(main)
}

// speaksFor reports whether a log that a program keeps itself says more than its output. Many print only a banner.
func speaksFor(own File, output []File) bool {
	const together = 2 * time.Second
	return !slices.ContainsFunc(output, func(file File) bool {
		return file.size > 0 && (isChatter(own) || own.written.Sub(file.written) < together)
	})
}

func writesToJournal(p *proc.Process) bool {
	link, _ := procfs.Link(p.PID, "fd/1")
	// A daemon closes its output and calls syslog.
	return strings.HasPrefix(link, "socket:") || link == os.DevNull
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

// outputOf returns the files in which a process's standard output and error end up.
func outputOf(table *proc.Table, p *proc.Process, depth int) (files []File) {
	for _, fd := range []string{"1", "2"} {
		link, _ := procfs.Link(p.PID, "fd/"+fd)
		if strings.HasPrefix(link, "pipe:") {
			files = append(files, behindPipe(table, p, link, depth)...)
		} else if file, ok := openAt(p, fd); ok {
			files = append(files, file)
		}
	}
	if len(files) == 0 && depth == 0 {
		files = keptBySupervisor(table, p)
	}
	return onceEach(files)
}

// behindPipe returns what the reader of a pipe writes: the file of tee or svlogd, or the output of a filter.
func behindPipe(table *proc.Table, writer *proc.Process, pipe string, depth int) []File {
	const longestPipeline, deepestWrapper = 4, 4
	if depth == longestPipeline {
		return nil
	}
	family := append([]*proc.Process{writer}, table.Ancestors(writer)...)
	for _, parent := range family[:min(len(family), deepestWrapper)] {
		for _, reader := range table.ChildrenOf(parent) {
			if input, _ := procfs.Link(reader.PID, "fd/0"); input != pipe {
				continue
			}
			if kept := writtenBy(reader, func(name string) bool { return path.Base(name) != "lock" }); len(kept) > 0 {
				return kept[:1]
			}
			files := outputOf(table, reader, depth+1)
			return files[:min(1, len(files))]
		}
	}
	return nil
}

// keptBySupervisor returns the files that pm2 or supervisord copy a process's output to.
func keptBySupervisor(table *proc.Table, p *proc.Process) (files []File) {
	for _, variable := range []string{"pm_out_log_path", "pm_err_log_path"} {
		if name := p.Getenv(variable); path.IsAbs(name) && name != os.DevNull {
			files = append(files, File{Path: name, view: p.View(), writer: p})
		}
	}
	program := p.Getenv("SUPERVISOR_PROCESS_NAME")
	if program == "" {
		return files
	}
	named := regexp.MustCompile(`/` + regexp.QuoteMeta(strings.ToValidUTF8(program, "")) + `([._-](std)?(out|err|error|log)\b[^/]*|/[^/]+)$`)
	for _, up := range table.Ancestors(p) {
		if up.Kind() == proc.Supervisor {
			return append(files, writtenBy(up, named.MatchString)...)
		}
	}
	return files
}

var logName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(/logs?/.*|[._-](log|out|err)([._-][^/]*)?)$`)
})

// isLogName leaves out the numbered journals of data stores, which end in .log too.
func isLogName(name string) bool {
	stem, _, _ := strings.Cut(path.Base(name), ".")
	return logName().MatchString(name) && strings.Trim(stem, "0123456789") != "" && !strings.HasSuffix(name, ".lck")
}

// isChatter reports whether a log has a line for every request or collection, and none for a shutdown.
func isChatter(file File) bool {
	name := strings.ToLower(path.Base(file.Path))
	return strings.Contains(name, "access") || strings.Contains(name, "gc.") || strings.HasPrefix(name, "gc-")
}

// ownLogs returns the logs that a tree has open besides its output, the most telling first.
func ownLogs(tree []*proc.Process, output []File) (files []File) {
	const mostMembers = 32
	for _, p := range tree[:min(len(tree), mostMembers)] {
		files = append(files, writtenBy(p, isLogName)...)
	}
	files = onceEach(slices.Concat(output, files))[len(output):]
	dull := func(file File) int {
		if isChatter(file) || file.size == 0 {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Or(dull(a)-dull(b), b.written.Compare(a.written)) })
	return files
}

// writtenBy returns the files, beyond its standard three, that a process has open only for writing.
func writtenBy(p *proc.Process, wanted func(path string) bool) (files []File) {
	entries, _ := os.ReadDir(procfs.Path(p.PID, "fd"))
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		link, _ := procfs.Link(p.PID, "fd/"+entry.Name())
		if fd <= 2 || !path.IsAbs(link) || !wanted(link) {
			continue
		}
		// The mode of the link shows how the file was opened.
		if info, err := entry.Info(); err != nil || info.Mode()&0o600 != 0o200 {
			continue
		}
		if file, ok := openAt(p, entry.Name()); ok {
			files = append(files, file)
		}
	}
	return files
}

// openAt describes the regular file that a process has open at a descriptor.
func openAt(p *proc.Process, fd string) (File, bool) {
	descriptor := procfs.Path(p.PID, "fd/"+fd)
	link, _ := procfs.Link(p.PID, "fd/"+fd)
	info, err := os.Stat(descriptor)
	if err != nil || !info.Mode().IsRegular() {
		return File{}, false
	}
	root, _ := procfs.Link(p.PID, "root")
	name := strings.TrimSuffix(strings.TrimPrefix(link, strings.TrimSuffix(root, "/")), " (deleted)")
	return File{Path: name, view: p.View(), writer: p, descriptor: descriptor, written: info.ModTime(), size: info.Size()}, true
}

func onceEach(files []File) []File {
	seen := map[string]bool{}
	return slices.DeleteFunc(files, func(file File) bool {
		again := seen[file.Path]
		seen[file.Path] = true
		return again
	})
}
