package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

// Original is how a running process was launched, as far as the kernel still shows it. Its arguments and environment
// are the process's own memory, so they are trusted with the rights of its user and no more.
type Original struct {
	Process *proc.Process
	// Args is nil if the process has put a title in their place.
	Args []string
	// Dir is the folder as it was typed, so that a link in it which now leads to a new release is followed again.
	Dir string
	// Env is nil if the process has wiped it, or if it cannot be read or trusted.
	Env  []string
	User inside.User
	// Stdout and Stderr are the regular files that its output goes to, or "".
	Stdout, Stderr string
	// DroppedRoot says that it was launched as root, and has become User since.
	DroppedRoot bool

	// program is the file that Args[0] stands for now, or "".
	program      string
	surroundings *surroundings
	listeners    []proc.Socket
	// rootListens says that root opened one of the listeners.
	rootListens bool
	// contained says that it has a PID or mount namespace of its own.
	contained bool
	// unread is why nothing but User is known.
	unread error
}

// ReadOriginal reads how a process was launched. listeners are those of its tree.
func ReadOriginal(p *proc.Process, listeners []proc.Socket) *Original {
	o := &Original{Process: p, User: p.View().User, listeners: listeners, contained: !p.SharesNamespace("pid") || !p.SharesNamespace("mnt")}
	p.Session() // while these can be read
	p.Args()
	o.surroundings = readSurroundings(p.PID)
	o.unread = o.readMemory()
	if o.unread != nil {
		return o
	}
	o.rootListens = o.DroppedRoot && listensAsRoot(p.PID, listeners)
	o.Stdout, o.Stderr = regularFile(p.PID, 1), regularFile(p.PID, 2)
	_ = inside.View{User: o.User}.Do(func(string) error {
		o.Dir = o.launchFolder()
		o.program = o.findProgram()
		return nil
	})
	if o.program == "" && o.Args != nil && !o.isOwnName(o.Args[0]) {
		o.Args = nil
	}
	return o
}

func (o *Original) readMemory() error {
	pid := o.Process.PID
	// The kernel writes this at each exec, so if it is the same afterwards then all that was read is of one program.
	vector, err := procfs.ReadList(pid, "auxv", nil)
	if err != nil {
		return errors.New("how it was launched cannot be read")
	}
	now := o.Process.Again()
	status := now.Status()
	args, _ := procfs.ReadList(pid, "cmdline", nil)
	env, envErr := procfs.ReadList(pid, "environ", nil)
	again, _ := procfs.ReadList(pid, "auxv", nil)
	if envErr != nil || !slices.Equal(vector, again) || status.EUID != o.User.UID || !now.Continues(o.Process) {
		return errors.New("it changed while it was being read")
	}
	realUID, effective := launchUsers(vector)
	if realUID != effective || status.UID != status.EUID {
		// The environment of sudo, for one, is its caller's, who must not get to choose root's.
		return errors.New("it has the rights of two users")
	}
	o.DroppedRoot = effective == 0 && status.EUID != 0 && now.SharesNamespace("user")
	o.Args, o.Env = intactArgs(args), intactEnv(env)
	return nil
}

// intactArgs knows a title by the zeros that fill the rest of the old arguments' room.
func intactArgs(raw []byte) []string {
	text, ended := strings.CutSuffix(string(raw), "\x00")
	if !ended || text == "" || strings.HasSuffix(text, "\x00\x00") {
		return nil
	}
	return strings.Split(text, "\x00")
}

func intactEnv(raw []byte) []string {
	if len(raw) == 0 {
		return []string{}
	}
	env := strings.Split(strings.TrimSuffix(string(raw), "\x00"), "\x00")
	if slices.ContainsFunc(env, func(entry string) bool { return !strings.Contains(entry, "=") }) {
		return nil
	}
	return env
}

func getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// isOwnName tells a program that has been removed from a title.
func (o *Original) isOwnName(word string) bool {
	return filepath.Base(word) == filepath.Base(o.Process.Exe())
}

// launchFolder chooses between the working folder, which the program may have changed, and PWD, which is out of date
// unless a shell launched it.
func (o *Original) launchFolder() string {
	cwd, typed := strings.TrimSuffix(o.Process.Cwd(), " (deleted)"), getenv(o.Env, "PWD")
	resolved, err := filepath.EvalSymlinks(typed)
	switch {
	case err != nil, !filepath.IsAbs(typed):
		return cwd
	case resolved == cwd, isEarlierRelease(cwd, typed, resolved):
		return typed
	}
	for _, arg := range o.Args {
		if arg == "" || filepath.IsAbs(arg) {
			continue
		}
		here, there := exists(filepath.Join(cwd, arg)), exists(filepath.Join(typed, arg))
		if here {
			return cwd
		}
		if there {
			return typed
		}
	}
	return cwd
}

// isEarlierRelease reports whether a folder differs from where typed now leads in one name only, which a link gave.
func isEarlierRelease(folder, typed, resolved string) bool {
	before, now := strings.Split(folder, "/"), strings.Split(resolved, "/")
	if len(before) != len(now) {
		return false
	}
	var different []string
	for i, name := range now {
		if name != before[i] {
			different = append(different, name)
		}
	}
	return len(different) == 1 && !slices.Contains(strings.Split(typed, "/"), different[0])
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// findProgram looks for the first argument as a shell would. The executable itself would be the old release, or the
// Python outside its virtual environment.
func (o *Original) findProgram() string {
	if o.Args == nil {
		return ""
	}
	word := o.Args[0]
	candidates := []string{word}
	if !strings.Contains(word, "/") {
		candidates = nil
		for _, folder := range filepath.SplitList(getenv(o.Env, "PATH")) {
			candidates = append(candidates, filepath.Join(folder, word))
		}
		// Whatever launched it may have had a PATH that it did not pass on.
		if exe := o.Process.Exe(); strings.HasPrefix(filepath.Base(exe), word) {
			candidates = append(candidates, exe)
		}
	}
	for _, path := range candidates {
		path = under(o.Dir, path)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && access(path, unix.X_OK) == nil {
			return path
		}
	}
	return ""
}

// regularFile returns the path of a descriptor's file, even if that has been removed, or "" for anything else.
func regularFile(pid, fd int) string {
	name := fmt.Sprint("fd/", fd)
	info, err := os.Stat(procfs.Path(pid, name))
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	path, _ := procfs.Link(pid, name)
	return strings.TrimSuffix(path, " (deleted)")
}
