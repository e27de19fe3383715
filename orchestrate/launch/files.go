package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/inside"
)

const (
	tailLines = 15
	tailBytes = 8 << 10
)

// LogPath is where the output goes. It does not end in .log by default, since many an app writes NAME.log itself.
func (s Service) LogPath() string { return cmp.Or(s.Log, filepath.Join(s.Dir, s.Name+".out")) }

func access(path string, mode uint32) error {
	return unix.Faccessat(unix.AT_FDCWD, path, mode, unix.AT_EACCESS)
}

// existing returns the nearest thing on a path that is there.
func existing(path string) (string, fs.FileInfo, error) {
	for {
		info, err := os.Stat(path)
		if !errors.Is(err, fs.ErrNotExist) {
			return path, info, err
		}
		path = filepath.Dir(path)
	}
}

// logs lists the files that a start opens to append to.
func (p prepared) logs() []string {
	paths := []string{p.LogPath()}
	if p.repeat != nil {
		paths = []string{p.repeat.stdout.log, p.repeat.stderr.log}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" || path == os.DevNull })
}

// checkLinks refuses a start as root whose log or pidfile another user has redirected. That goes for a pidfile that
// the service writes itself too.
func (p prepared) checkLinks() error {
	if p.as.UID != 0 {
		return nil
	}
	paths := p.logs()
	if p.Selector.Pidfile != "" {
		paths = append(paths, p.Selector.Pidfile)
	}
	for _, path := range paths {
		if err := inside.CheckWrite(path); err != nil && !errors.Is(err, unix.ENOTDIR) {
			return fault.New("%v", err).Try("keep root's log and pidfile in folders that only root controls, or give the service its user:")
		}
	}
	return nil
}

func (p prepared) checkLog(path string) error {
	provided := p.rootProvides(path)
	err := p.as.Do(func(string) error {
		at, info, err := existing(path)
		switch {
		case err != nil:
			return errors.Unwrap(err)
		case at == path && !info.Mode().IsRegular():
			return errors.New("it is not a regular file")
		case provided:
			return access(at, unix.X_OK)
		default:
			return access(at, unix.W_OK)
		}
	})
	if err != nil {
		return fault.New("%s cannot write the log %s: %v", p.userName(), path, err).Try("give that user the file, or set log: to another")
	}
	return nil
}

// rootProvides reports whether softstop may make a missing file as root and hand it to the service's user. That takes
// a path that nobody but root can redirect.
func (p prepared) rootProvides(path string) bool {
	if os.Geteuid() != 0 || p.as.UID == 0 {
		return false
	}
	at, info, err := existing(path)
	if err != nil || at == path || info.Mode()&0o022 != 0 {
		return false
	}
	return rootsAlone(at) && access(at, unix.W_OK) == nil
}

func rootsAlone(path string) bool {
	info, err := os.Lstat(path)
	switch {
	case err != nil, info.Sys().(*syscall.Stat_t).Uid != 0:
		return false
	case info.Mode().Type() == fs.ModeSymlink:
		if to, err := filepath.EvalSymlinks(path); err != nil || !rootsAlone(to) {
			return false
		}
	case info.Mode()&0o022 != 0 && info.Mode()&fs.ModeSticky == 0:
		return false
	}
	return path == "/" || rootsAlone(filepath.Dir(path))
}

// create opens a file for writing with the rights of the service's user, and makes it and its folder if need be.
func (p prepared) create(path string, flag int) (*os.File, error) {
	if p.rootProvides(path) {
		if err := p.provide(path); err != nil {
			return nil, err
		}
	}
	var file *os.File
	err := p.as.Do(func(string) (err error) {
		file, err = inside.Create(path, flag, 0o755)
		return err
	})
	return file, err
}

// provide makes a missing file as root, and gives it to the service's user.
func (p prepared) provide(path string) error {
	folder := filepath.Dir(path)
	top, _, _ := existing(folder)
	file, err := inside.Create(path, os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Chown(p.as.UID, p.as.GID), file.Close()); err != nil {
		return err
	}
	// Root's umask may have shut the user out.
	for made := folder; made != top; made = filepath.Dir(made) {
		if err := os.Chmod(made, 0o755); err != nil {
			return err
		}
	}
	return nil
}

func (p prepared) openLog(path string) (*os.File, error) {
	if path == "" || path == os.DevNull {
		return os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	}
	file, err := p.create(path, os.O_APPEND)
	if err != nil {
		return nil, fmt.Errorf("cannot write the log: %w", err)
	}
	return file, nil
}

// tail returns the last lines that the log has gained.
func (p prepared) tail(from int64) (lines []string) {
	file, err := p.as.Open(p.LogPath(), os.O_RDONLY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	end, _ := file.Seek(0, io.SeekEnd)
	if end < from { // it has been rotated
		from = 0
	}
	text, _ := io.ReadAll(io.NewSectionReader(file, max(from, end-tailBytes), tailBytes))
	for line := range strings.Lines(strings.ToValidUTF8(string(text), "\uFFFD")) {
		line = strings.TrimRight(line, " \t\r\n")
		if line != "" {
			lines = append(lines, line)
		}
	}
	return lines[max(0, len(lines)-tailLines):]
}

func (p prepared) writePidfile(pid int) error {
	if p.as.UID == 0 {
		// In another user's folder, the name may have been given to some other file of root's.
		return inside.Replace(p.Selector.Pidfile, fmt.Appendln(nil, pid), 0o644, 0o755)
	}
	file, err := p.create(p.Selector.Pidfile, 0)
	if err != nil {
		return err
	}
	// Another operator may be reading it, so an old file is never emptied first.
	n, err := fmt.Fprintln(file, pid)
	return cmp.Or(err, file.Truncate(int64(n)), file.Chmod(0o644), file.Close())
}

// Tidy removes the pidfile that softstop has written for the service, once that process has gone.
func (s Service) Tidy() {
	path := s.Selector.Pidfile
	if s.File == nil || path == "" {
		return
	}
	p := s.prepare()
	old := proc.Read(proc.Default(), p.note.PID)
	ours := p.note.Start != nil && p.note.Start.WrotePidfile
	if !ours || old.Running() && p.note.IsOf(old) {
		return
	}
	if text, _ := p.as.ReadFile(path, 32); string(text) != fmt.Sprintln(p.note.PID) {
		return
	}
	// Root removes what it has provided, and the user what lies behind a link of that user's.
	if inside.Remove(path) != nil {
		_ = p.as.Do(func(string) error { return inside.Remove(path) })
	}
}
