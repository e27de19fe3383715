// Package jvm names HotSpot JVMs, attaches to them with no JDK tools, and reads their thread dumps.
package jvm

import (
	"bytes"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/procfs"
)

// Is reports whether a process has the HotSpot JVM loaded, whatever it is called. It is false for a process whose
// memory map may not be read, which is another user's unless softstop is root.
func Is(pid int) bool {
	loaded, _ := readImage(pid)
	return loaded.hotSpot()
}

// image is what the memory map of a process says about the Java in it.
type image struct {
	libjvm   string
	launcher bool
	openJ9   bool
	// perfData is the hsperfdata file that this process writes, so never one that an earlier owner of its PID left.
	perfData string
}

func (i image) hotSpot() bool { return i.libjvm != "" && !i.openJ9 }

// java8 goes by the layout of the runtime: lib/amd64/server up to Java 8, and lib/server since.
func (i image) java8() bool { return path.Base(path.Dir(path.Dir(i.libjvm))) != "lib" }

const deleted = " (deleted)"

func readImage(pid int) (image, error) {
	maps, err := procfs.ReadList(pid, "maps", nil)
	return parseImage(maps), err
}

func parseImage(maps []byte) (found image) {
	for line := range bytes.Lines(maps) {
		at := bytes.IndexByte(line, '/')
		if at < 0 {
			continue
		}
		file, gone := strings.CutSuffix(strings.TrimSuffix(string(line[at:]), "\n"), deleted)
		dir, name := path.Split(file)
		// A package manager renames a library that it replaces, as libjvm.so.dpkg-new or libjvm.so;5f3a.
		switch {
		case strings.HasPrefix(name, "libjvm.so"):
			found.libjvm = file
		case strings.HasPrefix(name, "libjli.so"):
			found.launcher = true
		case strings.HasPrefix(name, "libj9vm"):
			found.openJ9 = true
		case !gone && strings.HasPrefix(path.Base(dir), "hsperfdata_") && bytes.Contains(line[:at], []byte(" rw-s ")):
			// A monitoring tool maps the files of other JVMs too, but only to read.
			found.perfData = path.Join("/tmp", path.Base(dir), name)
		}
	}
	return found
}

// program is the name of the file that a process runs.
func program(pid int) string {
	exe, _ := procfs.Link(pid, "exe")
	return path.Base(strings.TrimSuffix(exe, deleted))
}

// threadNames lists the threads of a process in the order of their start. The kernel cuts a name at 15 bytes.
func threadNames(pid int) []string {
	dir, err := procfs.Open(pid, "task")
	if err != nil {
		return nil
	}
	defer unix.Close(dir)
	tids, _ := procfs.Numbers(dir)
	names := make([]string, len(tids))
	var buf [64]byte
	for i, tid := range tids {
		name, _ := procfs.Read(pid, "task/"+strconv.Itoa(tid)+"/comm", buf[:0])
		names[i] = string(bytes.TrimSpace(name))
	}
	return names
}
