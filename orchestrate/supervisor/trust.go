package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/inside"
)

// trust checks that nobody but root and the user can change what an absolute path leads to, link by link.
func trust(path string, user inside.User) error {
	top, err := os.Lstat("/")
	if err != nil {
		return err
	}
	// In a user namespace, root's files show under another number.
	owners := []int{0, user.UID, int(top.Sys().(*syscall.Stat_t).Uid)}
	groups := []int{0, user.GID, int(top.Sys().(*syscall.Stat_t).Gid)}
	reached, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(reached, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err != nil {
			return err
		}
		stat, mode := info.Sys().(*syscall.Stat_t), info.Mode()
		isLink := mode&fs.ModeSymlink != 0
		openToGroup := mode&0o020 != 0 && !slices.Contains(groups, int(stat.Gid))
		open := mode&0o002 != 0 || openToGroup
		// In a sticky folder, such as /tmp, only its owner can replace an entry.
		sticky := mode.IsDir() && mode&fs.ModeSticky != 0 && len(rest) > 0
		writable := open && !isLink && !sticky
		if writable || !slices.Contains(owners, int(stat.Uid)) {
			return fmt.Errorf("another user can change %s, so softstop does not use it as %s", next, proc.UserName(user.UID))
		}
		if !isLink {
			reached = next
			continue
		}
		to, err := os.Readlink(next)
		links++
		if err != nil || links > 40 {
			return errors.Join(err, fmt.Errorf("cannot follow the link %s", next))
		}
		if filepath.IsAbs(to) {
			reached = "/"
		}
		rest = append(strings.Split(to, "/"), rest...)
	}
	return nil
}
