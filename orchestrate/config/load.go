package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// Load reads a file. One that the operator did not name may be absent, which gives nil. It holds commands, so it is
// refused if someone else could have written it.
func Load(path string, explicit bool) (*File, error) {
	flags := os.O_RDONLY | syscall.O_NOCTTY
	if !explicit {
		entry, err := os.Lstat(path)
		// "sudo -u app softstop" often runs in a folder that app may not enter.
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return nil, nil
		}
		if err != nil {
			return nil, unreadable(path, err)
		}
		// The owner of a link chooses the file.
		if err := checkOwner(path, entry); err != nil {
			return nil, err
		}
		flags |= syscall.O_NONBLOCK
	}
	file, err := os.OpenFile(path, flags, 0)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer file.Close()
	if !explicit {
		if err := checkTrust(path, file); err != nil {
			return nil, err
		}
	}
	source, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, unreadable(path, err)
	}
	return Parse(path, source)
}

func unreadable(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fault.New("cannot read %s: %v", path, err).Try("--config takes the path of a softstop.yaml that this user may read")
}

func checkTrust(path string, file *os.File) error {
	info, err := file.Stat()
	switch {
	case err != nil:
		return unreadable(path, err)
	case !info.Mode().IsRegular():
		return fault.New("%s is not a regular file", path).Try("remove it, or run softstop in another folder")
	case info.Mode()&0o002 != 0:
		return fault.New("%s holds commands, and anyone may write to it", path).
			Try("read it, then run chmod o-w on it, or pass --config %s to trust it", path)
	}
	return checkOwner(path, info)
}

func checkOwner(path string, info fs.FileInfo) error {
	owner, self := int(info.Sys().(*syscall.Stat_t).Uid), os.Geteuid()
	calledSudo := self == 0 && os.Getenv("SUDO_UID") == strconv.Itoa(owner)
	if owner == 0 || owner == self || calledSudo {
		return nil
	}
	return fault.New("%s holds commands, and belongs to another user, %s", path, proc.UserName(owner)).
		Try("read it, then pass --config %s to trust it, or run softstop in another folder", path)
}
