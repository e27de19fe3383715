package supervisor

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/inside"
)

// A supervisor's answer is bounded, since any user can run one.
const (
	askTimeout = 10 * time.Second
	maxAnswer  = 32 << 20
)

// operator is who runs a supervisor's commands: its own user if softstop is root, and otherwise softstop's.
func operator(supervisor *proc.Process) inside.User {
	if os.Geteuid() != 0 {
		return inside.User{UID: os.Geteuid(), GID: os.Getegid()}
	}
	s := supervisor.Status()
	// Whoever starts a set-user-ID program chooses its name and arguments, so the real user counts.
	setUIDRoot, unknown := s.EUID == 0 && s.UID != 0, s.UID < 0
	if setUIDRoot || unknown {
		return inside.User{UID: s.UID, GID: nogroup, Groups: []int{}}
	}
	return inside.User{UID: s.EUID, GID: s.EGID, Groups: append([]int{}, s.Groups...)}
}

const nogroup = 65534

// sudo is what the operator puts before a command of this supervisor.
func sudo(supervisor *proc.Process) string {
	switch supervisor.Status().EUID {
	case os.Geteuid():
		return ""
	case 0:
		return "sudo "
	}
	return "sudo -u " + supervisor.User() + " "
}

// tool is a supervisor's command line tool, with the arguments that all its calls share.
type tool action.Command

// findTool looks in the given folders and then on softstop's PATH.
func findTool(name string, user inside.User, dirs ...string) (*tool, error) {
	err := fmt.Errorf("%s is not on the PATH", name)
	for _, dir := range slices.Concat(dirs, filepath.SplitList(os.Getenv("PATH"))) {
		path := filepath.Join(dir, name)
		if !filepath.IsAbs(path) || !isProgram(path) {
			continue
		}
		err = trust(path, user)
		if err != nil {
			continue
		}
		found := &tool{Argv: []string{path}}
		if user.UID != os.Geteuid() {
			// The user may not be able to enter softstop's own folder.
			found.User, found.Dir = &user, "/"
		}
		return found, nil
	}
	return nil, err
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// besides lists the folders where a supervisor's own installation keeps its tools.
func besides(supervisor *proc.Process) (dirs []string) {
	args := supervisor.Args()
	for _, path := range append(slices.Clone(args[:min(2, len(args))]), supervisor.Getenv("_"), supervisor.Exe()) {
		dirs = append(dirs, filepath.Dir(path))
	}
	return append(dirs, filepath.SplitList(supervisor.Getenv("PATH"))...)
}

// with returns a call of the tool, or nil if there is no tool.
func (t *tool) with(args ...string) *action.Command {
	if t == nil {
		return nil
	}
	call := action.Command(*t)
	call.Argv = slices.Concat(t.Argv, args)
	return &call
}

// ask runs the tool and returns its output.
func (t *tool) ask(args ...string) (string, error) {
	from, to, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer from.Close()
	cmd, err := t.with(args...).Start(to)
	to.Close()
	if err != nil {
		return "", err
	}
	_ = from.SetReadDeadline(time.Now().Add(askTimeout))
	defer time.AfterFunc(askTimeout, func() { _ = cmd.Process.Kill() }).Stop()
	out, _ := io.ReadAll(io.LimitReader(from, maxAnswer))
	if err := action.Exit(cmd.Wait()); err != nil {
		first, _, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
		return "", fmt.Errorf("%s failed (%w): %.200s", filepath.Base(t.Argv[0]), err, first)
	}
	return string(out), nil
}

// line writes a command for the operator to paste.
func line(argv ...string) string { return action.Command{Argv: argv}.String() }
