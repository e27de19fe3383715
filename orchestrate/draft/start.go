package draft

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/profile"
	"softstop.example/softstop/orchestrate/supervisor"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

// describeStart works out who starts the service, where and how.
func (s *Service) describeStart(finder *find.Finder, listeners []proc.Socket) {
	o := s.original
	s.Selector.User = o.Process.User()
	control, err := supervisor.Detect(finder.Table, o.Process, false)
	switch {
	case err != nil:
		s.todo("give it a start command: %v", err)
		return
	case control != nil:
		s.startBy(control)
		return
	}
	launched, err := profile.Relaunch(s.profile, o.Process, profile.Launch{Args: o.Args, Dir: o.Dir}, listeners)
	s.placeIn(launched.Dir)
	s.Env = s.ownVariables()
	if err == nil {
		s.guess, err = shellLine(launched.Args), o.Foreign()
	}
	if err != nil {
		s.todo("give it a start command: %v", err)
		return
	}
	s.Start, s.guess = s.guess, ""
	switch {
	case o.DroppedRoot:
		s.todo("it was launched as root; if it needs that, check its start and env, which it could have rewritten, and add start_user: root")
	case launched.Doubt != "":
		s.todo("check its start command: %s", launched.Doubt)
	}
}

// startBy leaves the folder, the variables and the log to a supervisor.
func (s *Service) startBy(control *supervisor.Control) {
	if control.Start == nil {
		s.todo("give it a start command: it runs under %s", control.Name)
		return
	}
	s.Start, s.Log = shellLine(control.Start.Argv), os.DevNull
	s.Env = map[string]string{}
	for _, entry := range control.Start.Env {
		name, value, _ := strings.Cut(entry, "=")
		s.Env[name] = value
	}
	starter := os.Geteuid()
	if control.Start.User != nil {
		starter = control.Start.User.UID
	}
	if starter != s.original.User.UID {
		s.StartUser = proc.UserName(starter)
	}
}

// placeIn sets the folder and the log. What launched the service may have had rights that its own user lacks.
func (s *Service) placeIn(dir string) {
	o := s.original
	may := func(path string, mode uint32) bool {
		return isLine(path) && inside.View{User: o.User}.Do(func(string) error { return unix.Faccessat(unix.AT_FDCWD, path, mode, unix.AT_EACCESS) }) == nil
	}
	s.Dir = cmp.Or(dir, o.Dir, o.Process.Cwd())
	if !may(s.Dir, unix.X_OK) {
		s.todo("check its dir: it runs in %q, which it could not be started in", s.Dir)
		s.Dir = "/"
	}
	s.Log = cmp.Or(o.Stdout, o.Stderr)
	if s.Log != "" && may(s.Log, unix.W_OK) {
		if o.Stderr != "" && o.Stderr != s.Log {
			s.todo("its errors went to %q, and will go to its log", o.Stderr)
		}
		return
	}
	if s.Log != "" {
		s.todo("check its log: it writes to %q, which its user cannot open", s.Log)
	}
	output, _ := procfs.Link(o.Process.PID, "fd/1")
	if output == os.DevNull || s.Dir == "/" || !may(s.Dir, unix.W_OK) {
		s.Log = os.DevNull
	} else {
		s.Log = ""
	}
}

// sessionVariables belong to a login, a terminal or a launch, and not to the service. A final _ stands for any ending.
var sessionVariables = []string{
	"_", "PWD", "OLDPWD", "SHLVL", "SHELL", "MAIL", "USER", "LOGNAME", "HOSTNAME", "TERM", "COLORTERM", "COLUMNS", "LINES",
	"LS_COLORS", "PS1", "EDITOR", "PAGER", "DISPLAY", "TMUX", "STY", "WINDOW", "MOTD_SHOWN", "INVOCATION_ID", "JOURNAL_STREAM",
	"SYSTEMD_EXEC_PID", "DBUS_SESSION_BUS_ADDRESS", "PG_GRANDPARENT_PID", "_JAVA_SR_SIGNUM",
	"SSH_", "SUDO_", "TMUX_", "TERM_", "XDG_SESSION_", "SOFTSTOP_START", "SOFTSTOP_NAME", "BASH_FUNC_",
}

// ownVariables leaves out what a start gives the service anyway.
func (s *Service) ownVariables() map[string]string {
	given := action.Command{User: &s.original.User}.Environ()
	env := map[string]string{}
	for _, entry := range s.original.Env {
		name, value, _ := strings.Cut(entry, "=")
		ofSession := slices.ContainsFunc(sessionVariables, func(known string) bool {
			isPrefix := known != "_" && strings.HasSuffix(known, "_")
			return name == known || isPrefix && strings.HasPrefix(name, known)
		})
		switch {
		case ofSession || slices.Contains(given, entry):
		case isLine(name) && name != "<<" && utf8.ValidString(value):
			env[name] = value
		default:
			s.todo("its variable %q cannot be written here", name)
		}
	}
	return env
}

// isAwkward is true of what the file refuses, and of what an editor would hide or change.
func isAwkward(c rune) bool { return c == utf8.RuneError || !unicode.IsPrint(c) }

// shellLine quotes each argument, so that it stays text.
func shellLine(args []string) string {
	var line strings.Builder
	for quoted := (action.Command{Argv: args}).String(); quoted != ""; {
		c, size := utf8.DecodeRuneInString(quoted)
		// Such a character is always inside single quotes. $( ) would drop a line break.
		if isAwkward(c) && c != '\n' && c != '\t' {
			line.WriteString(`'"$(printf '`)
			for _, b := range []byte(quoted[:size]) {
				fmt.Fprintf(&line, `\%03o`, b)
			}
			line.WriteString(`')"'`)
		} else {
			line.WriteString(quoted[:size])
		}
		quoted = quoted[size:]
	}
	return line.String()
}
