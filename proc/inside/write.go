package inside

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// The functions here are for the files that softstop writes with its own rights. Root follows no link that another
// user could have placed, at any step of a path, and each step is taken from the open folder before it.

// CheckWrite returns the error that a link on the way to path would give a write. It changes nothing.
func CheckWrite(path string) error {
	at, err := locate(path, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer at.close()
	stat, err := at.stat()
	if err != nil {
		return nil
	}
	return at.checkNames(stat)
}

// Create opens a regular file for writing, and makes it if need be, private to its owner. Missing folders are made
// with the mode folders, unless that is 0.
func Create(path string, flag int, folders fs.FileMode) (*os.File, error) {
	at, err := locate(path, folders)
	if err != nil {
		return nil, err
	}
	defer at.close()
	return at.create(flag)
}

// Replace gives a file new contents in one step. Readers of the old file are not disturbed.
func Replace(path string, data []byte, mode, folders fs.FileMode) error {
	at, err := locate(path, folders)
	if err != nil {
		return err
	}
	defer at.close()
	draft := entry{folder: at.folder, name: ".softstop-" + rand.Text(), path: at.path}
	file, err := draft.create(os.O_EXCL)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = cmp.Or(err, file.Chmod(mode), file.Close())
	if err == nil {
		err = at.fail(unix.Renameat(at.folder, draft.name, at.folder, at.name))
	}
	if err != nil {
		_ = unix.Unlinkat(at.folder, draft.name, 0)
	}
	return err
}

// Remove removes a file.
func Remove(path string) error {
	at, err := locate(path, 0)
	if err != nil {
		return err
	}
	defer at.close()
	return at.fail(unix.Unlinkat(at.folder, at.name, 0))
}

// entry is a name in an open folder. path is for messages.
type entry struct {
	folder     int
	name, path string
}

// locate follows a path to its last name, which may be missing and is no link.
func locate(path string, folders fs.FileMode) (at entry, err error) {
	if !filepath.IsAbs(path) {
		// Not by $PWD, whose links have been followed already.
		cwd, err := unix.Getwd()
		if err != nil {
			return entry{}, err
		}
		path = cwd + "/" + path
	}
	at = entry{folder: -1}
	defer func() {
		if err != nil {
			at.close()
		}
	}()
	const mostLinks = 40
	rest := steps(path)
	for links := 0; links <= mostLinks; {
		at.name, at.path = rest[0], filepath.Join(at.path, rest[0])
		if at.name == "/" {
			at.path = "/"
		}
		rest = rest[1:]
		stat, err := at.stat()
		switch {
		case err == nil && stat.Mode&unix.S_IFMT == unix.S_IFLNK:
			target, err := at.readLink(stat)
			if err != nil {
				return at, err
			}
			rest, at.path = append(steps(target), rest...), filepath.Dir(at.path)
			links++
		case len(rest) == 0:
			return at, nil
		default:
			if err := at.descend(folders); err != nil {
				return at, err
			}
		}
	}
	return at, at.fail(unix.ELOOP)
}

// steps splits a path into its names. The first of an absolute path is "/".
func steps(path string) []string {
	names := strings.FieldsFunc(path, func(c rune) bool { return c == '/' })
	if filepath.IsAbs(path) {
		return append([]string{"/"}, names...)
	}
	return names
}

func (e *entry) descend(folders fs.FileMode) error {
	const flags = searchOnly | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	next, err := unix.Openat(e.folder, e.name, flags, 0)
	if errors.Is(err, fs.ErrNotExist) && folders != 0 {
		if err := unix.Mkdirat(e.folder, e.name, uint32(folders)); err != nil && !errors.Is(err, fs.ErrExist) {
			return &fs.PathError{Op: "mkdir", Path: e.path, Err: err}
		}
		next, err = unix.Openat(e.folder, e.name, flags, 0)
	}
	if err != nil {
		return e.fail(err)
	}
	e.close()
	e.folder = next
	return nil
}

func (e entry) readLink(link unix.Stat_t) (string, error) {
	var folder unix.Stat_t
	if err := unix.Fstat(e.folder, &folder); err != nil {
		return "", e.fail(err)
	}
	// Whoever may write to the folder can give one of root's links this name, unless the folder is sticky.
	shared := folder.Mode&0o022 != 0 && folder.Mode&unix.S_ISVTX == 0
	if unix.Geteuid() == 0 && (link.Uid != 0 || folder.Uid != 0 || shared) {
		return "", fmt.Errorf("%s is a link that another user controls, and root does not follow it", e.path)
	}
	buf := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(e.folder, e.name, buf)
	if err != nil {
		return "", e.fail(err)
	}
	return string(buf[:n]), nil
}

func (e entry) create(flag int) (*os.File, error) {
	flag |= unix.O_WRONLY | unix.O_CREAT | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Openat(e.folder, e.name, flag, 0o600)
	if err != nil {
		return nil, e.fail(err)
	}
	if err := e.checkOpened(fd); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), e.path), nil
}

// checkOpened counts the names of the file by its path, since a hard link can be taken away once it has been opened.
func (e entry) checkOpened(fd int) error {
	var opened unix.Stat_t
	named, err := e.stat()
	if err := cmp.Or(err, unix.Fstat(fd, &opened), unix.SetNonblock(fd, false)); err != nil {
		return e.fail(err)
	}
	if opened.Mode&unix.S_IFMT != unix.S_IFREG || opened.Dev != named.Dev || opened.Ino != named.Ino {
		return fmt.Errorf("%s is not a regular file", e.path)
	}
	return e.checkNames(named)
}

func (e entry) checkNames(stat unix.Stat_t) error {
	if unix.Geteuid() != 0 || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Nlink == 1 {
		return nil
	}
	var folder unix.Stat_t
	if unix.Fstat(e.folder, &folder) == nil && folder.Uid == 0 && folder.Mode&0o022 == 0 {
		return nil
	}
	return fmt.Errorf("%s is a hard link in a folder that another user controls, and root does not write to it", e.path)
}

func (e entry) stat() (stat unix.Stat_t, err error) {
	err = unix.Fstatat(e.folder, e.name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

func (e entry) fail(err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "open", Path: e.path, Err: err}
}

func (e entry) close() {
	if e.folder >= 0 {
		unix.Close(e.folder)
	}
}
