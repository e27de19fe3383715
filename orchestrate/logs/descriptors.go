package logs

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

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

// isDull reports whether a log is empty, or has a line for every request or collection and none for a shutdown.
func isDull(file File) bool {
	name := strings.ToLower(path.Base(file.Path))
	return file.size == 0 || strings.Contains(name, "access") || strings.Contains(name, "gc.") || strings.HasPrefix(name, "gc-")
}

// ownLogs returns the logs that a tree has open besides its output, the most telling first.
func ownLogs(tree []*proc.Process, output []File) (files []File) {
	const mostMembers = 32
	for _, p := range tree[:min(len(tree), mostMembers)] {
		files = append(files, writtenBy(p, isLogName)...)
	}
	files = onceEach(slices.Concat(output, files))[len(output):]
	dull := func(file File) int {
		if isDull(file) {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Or(dull(a)-dull(b), b.written.Compare(a.written)) })
	return files
}

// signedBy finds the log of a program that opens it only for each line, as redis does, by the PID on its last lines.
func signedBy(p *proc.Process) []File {
	view := p.View()
	stem, _, _ := strings.Cut(p.Name(), "-")
	signature := regexp.MustCompile(fmt.Sprintf(`(?m)^%d:|\[%[1]d\]`, view.InnerPID))
	for _, dir := range []string{p.Cwd(), path.Join(p.Cwd(), "logs"), path.Join("/var/log", stem)} {
		for _, name := range logsIn(view, dir) {
			log := File{Path: name, view: view, writer: p}
			file, err := log.open()
			if err != nil {
				continue
			}
			info, err := file.Stat()
			last := strings.Join((&growing{file: file}).tail(20), "\n")
			file.Close()
			if err == nil && info.ModTime().Add(time.Second).After(p.Stat().Started) && signature.MatchString(last) {
				log.written, log.size = info.ModTime(), info.Size()
				return []File{log}
			}
		}
	}
	return nil
}

func logsIn(view inside.View, dir string) (paths []string) {
	const mostEntries = 256
	folder, err := view.Open(dir, os.O_RDONLY, fs.ModeDir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(mostEntries)
	for _, name := range names {
		if strings.HasSuffix(name, ".log") {
			paths = append(paths, path.Join(dir, name))
		}
	}
	return paths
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
