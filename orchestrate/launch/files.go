package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/fault"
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

func (p prepared) checkLog() error {
	path := p.LogPath()
	if path == os.DevNull {
		return nil
	}
	provided := p.rootProvides(path)
	err := p.as.Do(func(string) error {
		switch at, info, err := existing(path); {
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
	at, info, err := existing(path)
	if os.Geteuid() != 0 || p.as.UID == 0 || err != nil || at == path || info.Mode()&0o022 != 0 {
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
	folder := filepath.Dir(path)
	makeFolder := func(string) error { return os.MkdirAll(folder, 0o755) }
	if p.rootProvides(path) {
		top, _, _ := existing(folder)
		if err := makeFolder(""); err != nil {
			return nil, err
		}
		// Root's umask may have shut the user out.
		for made := folder; made != top; made = filepath.Dir(made) {
			if err := os.Chmod(made, 0o755); err != nil {
				return nil, err
			}
		}
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(file.Chown(p.as.UID, p.as.GID), file.Close()); err != nil {
			return nil, err
		}
	} else if err := p.as.Do(makeFolder); err != nil {
		return nil, err
	}
	return p.as.Open(path, os.O_WRONLY|os.O_CREATE|flag, 0)
}

// openLog also returns where this start's output begins.
func (p prepared) openLog() (*os.File, int64, error) {
	if p.LogPath() == os.DevNull {
		file, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		return file, 0, err
	}
	file, err := p.create(p.LogPath(), os.O_APPEND)
	if err != nil {
		return nil, 0, fmt.Errorf("cannot write the log: %w", err)
	}
	end, _ := file.Seek(0, io.SeekEnd)
	return file, end, nil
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
		if line = strings.TrimRight(line, " \t\r\n"); line != "" {
			lines = append(lines, line)
		}
	}
	return lines[max(0, len(lines)-tailLines):]
}

func (p prepared) writePidfile(pid int) error {
	file, err := p.create(p.Selector.Pidfile, 0)
	if err != nil {
		return err
	}
	// Another operator may be reading it, so an old file is never emptied first.
	n, err := fmt.Fprintln(file, pid)
	return cmp.Or(err, file.Truncate(int64(n)), file.Chmod(0o644), file.Close())
}
