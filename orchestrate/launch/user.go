package launch

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/identity"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

// A start gets the file's secrets, and perhaps root's rights. So the file decides whom it runs as, and never a process
// that happens to fit the selectors. Where the file is silent that is softstop's own user, and any sign that the
// service is another's is a refusal.

// user returns whom a start runs as. With an error, it is whom a ready check can run as.
func (p prepared) user() (inside.User, error) {
	own := inside.User{UID: os.Geteuid(), GID: os.Getegid()}
	uid, err := p.chooseUser()
	switch {
	case uid != own.UID && own.UID != 0:
		return own, fault.New("it runs as user %s", proc.UserName(uid)).Try("run softstop as that user, or with sudo")
	case p.Old != nil && p.Old.User.UID == uid && own.UID == 0:
		as := p.Old.User
		as.Groups = append([]int{}, as.Groups...) // none, rather than the system's
		return as, err
	case uid == own.UID:
		return own, err
	}
	as := inside.User{UID: uid, GID: uid}
	if found, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		as.GID, _ = strconv.Atoi(found.Gid)
	}
	as.Groups = action.Groups(as)
	return as, err
}

func (p prepared) chooseUser() (int, error) {
	own, named := os.Geteuid(), cmp.Or(p.StartUser, p.Selector.User)
	switch {
	case p.repeat != nil:
		return p.Old.User.UID, p.checkMayHaveFile()
	case named == "" && p.Old != nil:
		return p.userAfterOld()
	case named == "":
		return own, p.checkRootsOwn()
	}
	uid, err := proc.LookupUID(named)
	switch {
	case err != nil:
		return own, err
	case p.StartUser != "":
		return uid, nil
	case own == 0 && p.becomes(uid):
		return own, nil
	case p.Old != nil && p.Old.DroppedRoot:
		return uid, fault.New("%s was launched as root and became user %s by itself, so it may not start as that user", p.Old.Process, named).
			Try("add start_user: root to it in %s, or start_user: %s if it needs no root", p.File.Path, named)
	}
	return uid, nil
}

// checkMayHaveFile keeps the file's env and checks from a process that is launched again as a user whom it does not name.
func (p prepared) checkMayHaveFile() error {
	old := p.Old.User.UID
	getsSome := len(p.Env) > 0 || p.Ready.Exec != "" || len(p.Service.Service.Check.Actions) > 0
	if !getsSome || p.Selector.User != "" || old == os.Geteuid() || old == ownerOf(p.File.Path) {
		return nil
	}
	return p.unnamedUser(old, fmt.Sprintf("%s runs as", p.Old.Process))
}

// userAfterOld is for a restart of a service that names no user.
func (p prepared) userAfterOld() (int, error) {
	own, old := os.Geteuid(), p.Old.User.UID
	startedByUs := p.lastStart() != nil && p.note.UID == own
	switch {
	case old == own, startedByUs, p.becomes(old), own == 0 && p.gaveUpRoot():
		return own, nil
	case ownerOf(p.File.Path) == old: // whose secrets they are
		return old, nil
	}
	return own, p.unnamedUser(old, fmt.Sprintf("%s runs as", p.Old.Process))
}

// gaveUpRoot asks for more than the process's own word, since it can rewrite what the kernel noted at its launch.
func (s Service) gaveUpRoot() bool {
	return s.Old.DroppedRoot && (s.Old.rootListens || ownerOf(s.Selector.Pidfile) == 0)
}

// listensAsRoot reports whether a process has a listener that root has made.
func listensAsRoot(pid int, listeners []proc.Socket) bool {
	descriptors, _ := os.ReadDir(procfs.Path(pid, "fd"))
	return slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
		info, err := os.Stat(procfs.Path(pid, "fd/"+fd.Name()))
		if err != nil || info.Mode().Type() != os.ModeSocket {
			return false
		}
		stat := info.Sys().(*syscall.Stat_t)
		return stat.Uid == 0 && slices.ContainsFunc(listeners, func(s proc.Socket) bool { return uint64(s.ID) == stat.Ino })
	})
}

// checkRootsOwn keeps a service that names no user, and has run as another, from coming back as root.
func (p prepared) checkRootsOwn() error {
	if os.Geteuid() != 0 {
		return nil
	}
	switch noted := p.note.PID != 0; {
	case noted && p.note.UID == 0:
		return nil
	case noted && !p.becomes(p.note.UID):
		return p.unnamedUser(p.note.UID, "it last ran as")
	}
	for _, path := range []string{p.Selector.Pidfile, p.LogPath(), p.Dir} {
		if owner := ownerOf(path); owner > 0 && !p.becomes(owner) {
			return p.unnamedUser(owner, "it would run as root, but "+path+" belongs to")
		}
	}
	return nil
}

func (p prepared) unnamedUser(uid int, sign string) error {
	name := proc.UserName(uid)
	return fault.New("%s user %s, whom the file does not name", sign, name).
		Try("if the service is that user's, add user: %s to it in %s; if root is to run its command, add start_user: root", name, p.File.Path)
}

// ownerOf returns -1 for a file that is not there.
func ownerOf(path string) int {
	info, err := os.Stat(path)
	if err != nil || info.Mode()&os.ModeDevice != 0 {
		return -1
	}
	return int(info.Sys().(*syscall.Stat_t).Uid)
}

// RunsAs reports whether a start gives a process of the user with that name or number.
func (s Service) RunsAs(name string) bool {
	uid, _ := proc.LookupUID(name)
	return s.prepare().as.UID == uid || s.becomes(uid)
}

// becomes reports whether the start command changes to a user by itself, which takes the rights that it gives up.
func (s Service) becomes(uid int) bool {
	script := action.ReadScript(s.Service.Start)
	words := strings.Fields(strings.TrimPrefix(s.Service.Start, script.Before))
	name := proc.UserName(uid)
	switch script.Name() {
	case "su":
		return script.Alone && slices.Contains(words, name)
	case "sudo", "runuser":
		return script.Alone && len(words) > 2 && words[1] == "-u" && words[2] == name
	}
	return false
}

// NoteOf reads what later runs must know of the service's process, and returns the work that saves it. A supervised
// process has its user from its supervisor, which says nothing about the start command's.
func (s Service) NoteOf(p *proc.Process, supervised bool) (save func()) {
	launchedAs := p.UID()
	if supervised {
		launchedAs = os.Geteuid()
	} else if launchedAs != 0 && os.Geteuid() == 0 && s.Selector.User == "" && s.Service.Start != "" {
		listeners, _ := proc.Default().Sockets(0, proc.Listeners)
		s.Old = ReadOriginal(p, listeners)
		if s.gaveUpRoot() {
			launchedAs = 0
		}
	}
	return func() { _ = identity.Remember(s.File, s.Service, p, launchedAs, nil) }
}
