package action

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/inside"
)

// Detach starts cmd in a session of its own, with none of the descriptors, ignored signals and blocked signals that
// softstop has inherited.
func Detach(cmd *exec.Cmd) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	keepDescriptors()
	catchIgnored()
	return unblocked(cmd.Start)
}

// Start starts the command detached and with no input. The caller waits for it.
func (c Command) Start(output *os.File) (*exec.Cmd, error) {
	if len(c.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	cmd := exec.Command(c.Argv[0], c.Argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.Dir, c.Environ(), output, output
	if c.changesUser() {
		as := &syscall.Credential{Uid: uint32(c.User.UID), Gid: uint32(c.User.GID)}
		for _, gid := range Groups(*c.User) {
			as.Groups = append(as.Groups, uint32(gid))
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: as}
	}
	err := Detach(cmd)
	if err == nil {
		return cmd, nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	if c.Dir != "" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)) {
		// The error does not tell the folder from the program.
		return nil, fmt.Errorf("cannot run %s in %s: %w", c.Argv[0], c.Dir, err)
	}
	return nil, fmt.Errorf("cannot run %s: %w", c.Argv[0], err)
}

func (c Command) changesUser() bool { return c.User != nil && c.User.UID != 0 && os.Geteuid() == 0 }

// Environ is the command's whole environment.
func (c Command) Environ() []string {
	env := os.Environ()
	if c.Base != nil {
		env = slices.Clone(c.Base)
	} else if c.changesUser() {
		// The rest of root's environment may hold secrets, and names folders that the user cannot write.
		env = slices.DeleteFunc(env, func(entry string) bool {
			name, _, _ := strings.Cut(entry, "=")
			return !slices.Contains([]string{"PATH", "JAVA_HOME", "TZ", "LANG", "LC_ALL", "LC_CTYPE"}, name)
		})
		home, name := "/", proc.UserName(c.User.UID)
		if found, err := user.LookupId(strconv.Itoa(c.User.UID)); err == nil {
			home = found.HomeDir
		}
		env = append(env, "HOME="+home, "USER="+name, "LOGNAME="+name)
	}
	if c.Dir != "" {
		env = append(env, "PWD="+c.Dir)
	}
	// Of two entries for one name, this keeps the later.
	return (&exec.Cmd{Env: append(env, c.Env...)}).Environ()
}

// Groups returns the user's Groups, or if those are nil the ones that the system lists.
func Groups(u inside.User) []int {
	if u.Groups != nil {
		return u.Groups
	}
	groups := []int{}
	if found, err := user.LookupId(strconv.Itoa(u.UID)); err == nil {
		ids, _ := found.GroupIds()
		for _, id := range ids {
			if gid, err := strconv.Atoi(id); err == nil {
				groups = append(groups, gid)
			}
		}
	}
	return groups
}

// keepDescriptors holds back what softstop's caller left open, such as the lock of a deploy script or a pipe whose
// end it waits for.
var keepDescriptors = sync.OnceFunc(func() {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
})

// catchIgnored makes softstop catch and drop the signals that it ignores. An ignored signal stays ignored through
// exec, and a caught one returns to its default.
func catchIgnored() {
	self := proc.Read(proc.Default(), os.Getpid())
	for sig := syscall.Signal(1); sig < 32; sig++ {
		if self.Ignores(proc.Signal(sig)) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}
