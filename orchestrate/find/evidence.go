package find

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/identity"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/procfs"
)

// strength is how well it is known that a process which fits a service's selectors is that service.
type strength int

const (
	// namesake is shown to be something else.
	namesake strength = iota
	// doubtful cannot be told from a namesake.
	doubtful
	byName
	byFolder
	byCommand
	// byMark was started as the service by softstop, or is the process that it last knew as the service.
	byMark
	// byAddress has the service's port, or is in its pidfile.
	byAddress
)

// evidence gives the reason for a namesake or a doubt, as words that follow the process's name.
type evidence struct {
	strength
	why string
	// sibling says that the namesake is another service of the file.
	sibling bool
}

// candidate is a process that fits a service's selectors.
type candidate struct {
	*proc.Process
	service *config.Service
	finder  *Finder
}

func (c candidate) weigh() evidence {
	selector, owner := c.service.Selector, c.finder.owners()[c.service]
	mark, marked := identity.MarkOf(c.Process)
	if isAddressed(c.service) {
		if marked && mark.File != owner.File && mark.Name != owner.Name && mark.Selector == owner.Selector && c.hasStart() {
			return evidence{strength: namesake, why: "was started as a service of another file"}
		}
		return evidence{strength: byAddress}
	}
	ownMark := marked && mark.Same(owner) && c.trusted()
	if ownMark || c.isNoted(owner) {
		return evidence{strength: byMark}
	}
	if marked && !mark.Same(owner) && c.hasStart() {
		if why := c.startedAsAnother(mark, owner); why != "" {
			return evidence{strength: namesake, why: why}
		}
	}
	found := c.weighPlace()
	if found.strength == doubtful && selector.Match != nil {
		return evidence{strength: byName} // a pattern is the file's own word on which one is meant
	}
	return found
}

func (c candidate) isNoted(owner identity.Owner) bool {
	return identity.Recall(c.finder.File, c.service).Survivor(c.finder.Table, owner) == c.Process
}

func (c candidate) hasStart() bool { return c.service.Start != "" }

// trusted reports whether the process's mark counts for it. Any user can copy one.
func (c candidate) trusted() bool {
	return c.UID() == 0 || c.UID() == os.Geteuid() || c.service.Selector.User != ""
}

// startedAsAnother allows for a mark that was only inherited, as all that a build server launches does.
func (c candidate) startedAsAnother(mark identity.Mark, owner identity.Owner) string {
	alike := mark.Origin == c.PID || mark.Selector == owner.Selector
	if other := c.finder.byMarkName()[mark.Name]; other != nil && mark.Same(c.finder.owners()[other]) && (alike || !c.runsStartCommand()) {
		return "was started as service " + other.Name
	}
	moved := mark.Name == owner.Name && c.Cwd() == resolve(c.service.Dir)
	if mark.File != owner.File && alike && !moved {
		return "was started as a service of another file"
	}
	return ""
}

func (c candidate) weighPlace() evidence {
	if c.inContainer() {
		const why = "runs in a container"
		switch {
		case c.startNames("docker", "docker-compose", "podman", "podman-compose", "nerdctl", "systemctl"):
			return evidence{strength: byName}
		case c.startRunsIt():
			return evidence{strength: namesake, why: why}
		}
		return evidence{strength: doubtful, why: why}
	}
	cwd, dir := strings.TrimSuffix(c.Cwd(), " (deleted)"), resolve(c.service.Dir)
	if cwd == "" {
		return evidence{strength: byName}
	}
	// It was launched through a link, which now leads to another release.
	if dir != c.service.Dir && within(c.Getenv("PWD"), c.service.Dir) {
		return c.atHome()
	}
	if within(cwd, dir) && !c.inAnotherProject(cwd, dir) {
		if c.runsOtherCode() {
			return evidence{strength: doubtful, why: "runs " + c.code()}
		}
		return c.atHome()
	}
	return c.weighAway(cwd, dir)
}

func (c candidate) atHome() evidence {
	if c.runsStartCommand() {
		return evidence{strength: byCommand}
	}
	return evidence{strength: byFolder}
}

// weighAway is for a process that runs outside the service's folder, as most daemons do.
func (c candidate) weighAway(cwd, dir string) evidence {
	why := "runs in " + cwd
	code := resolve(c.Absolute(c.code()))
	mayBeARelease := dir != c.service.Dir && within(cwd, filepath.Dir(dir))
	switch other := c.runsOtherCode(); {
	case c.inAnotherProject(cwd, dir) && !mayBeARelease && (other || c.hasStart()):
		return evidence{strength: namesake, why: why + ", which has a softstop.yaml of its own"}
	case other && c.hasStart() && !mayBeARelease && !within(code, dir):
		return evidence{strength: namesake, why: "runs " + code}
	case other:
		return evidence{strength: doubtful, why: "runs " + code}
	case c.code() != "" && within(code, dir), slices.Contains(c.namedInStart(), code):
		return c.atHome()
	case c.Script() != "" && c.startRunsIt() && cwd != "/" && !strings.Contains(c.service.Start, cwd):
		return evidence{strength: doubtful, why: why}
	}
	return evidence{strength: byName}
}

func (c candidate) inAnotherProject(cwd, dir string) bool {
	theirs := filepath.Join(cwd, "softstop.yaml")
	return !within(dir, cwd) && isFile(theirs) && resolve(theirs) != resolve(c.finder.File.Path)
}

// inContainer does not count the private /tmp of a systemd service.
func (c candidate) inContainer() bool {
	if !c.SharesNamespace("pid") {
		return true
	}
	if c.SharesNamespace("mnt") {
		return false
	}
	theirs, _ := procfs.ReadList(c.PID, "cgroup", nil)
	ours, _ := procfs.ReadList(os.Getpid(), "cgroup", nil)
	return !strings.Contains(string(theirs), ".service") || slices.Equal(theirs, ours)
}

// code is the file that the process runs, as it was launched, or "" for a class, a module or an installed program.
func (c candidate) code() string {
	code := c.Script()
	if code == "" && len(c.Args()) > 0 && strings.Contains(c.Args()[0], "/") {
		code = c.Args()[0]
	}
	if code == "" || !strings.Contains(code, "/") && !isFile(c.Absolute(code)) {
		return ""
	}
	return code
}

// runsOtherCode reports whether the service has a file of its own where the process runs another.
func (c candidate) runsOtherCode() bool {
	code := c.code()
	if code == "" {
		return false
	}
	ours := c.namedInStart()
	if ours == nil {
		// With a selector such as "python3", the start command's script is all that tells one from another.
		if script := proc.ScriptIn(c.startWords()); c.Script() != "" && c.service.Selector.Name == c.Program() && c.startNames(c.Program()) {
			ours = c.ownFiles(script)
		} else if filepath.IsAbs(code) {
			// As if it had been launched by a relative path: dist/server.js.
			ours = c.ownFiles(filepath.Base(code), c.fromItsFolder(code))
		} else {
			ours = c.ownFiles(code, filepath.Base(code))
		}
	}
	return ours != nil && !slices.Contains(ours, resolve(c.Absolute(code)))
}

// fromItsFolder makes a path relative to the process's folder, or returns "" for one outside it.
func (c candidate) fromItsFolder(path string) string {
	relative, inside := strings.CutPrefix(resolve(path), c.Cwd()+"/")
	if !inside {
		return ""
	}
	return relative
}

// namedInStart lists the files of the start command that are called as the process's code is.
func (c candidate) namedInStart() []string {
	words := slices.DeleteFunc(c.startWords(), func(word string) bool { return filepath.Base(word) != filepath.Base(c.code()) })
	return c.ownFiles(words...)
}

// ownFiles resolves paths from the service's folder, and keeps those that are files.
func (c candidate) ownFiles(paths ...string) (files []string) {
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(c.service.Dir, path)
		}
		if isFile(path) {
			files = append(files, resolve(path))
		}
	}
	return files
}

func (c candidate) startWords() []string {
	return strings.FieldsFunc(c.service.Start, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) })
}

func (c candidate) startNames(programs ...string) bool {
	return slices.ContainsFunc(c.startWords(), func(word string) bool { return slices.Contains(programs, filepath.Base(word)) })
}

// startRunsIt reports whether the start command launches such a process itself, here and in the service's folder.
func (c candidate) startRunsIt() bool { return c.startNames(c.Name()) }

// startCommands splits the start script into the words of its commands, without their redirections.
func (c candidate) startCommands() (commands [][]string) {
	script := redirection().ReplaceAllString(c.service.Start, "")
	for command := range strings.FieldsFuncSeq(script, func(r rune) bool { return strings.ContainsRune("\n;&|()", r) }) {
		if words := strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(command)); len(words) > 0 {
			commands = append(commands, words)
		}
	}
	return commands
}

var redirection = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\s\d)?[<>]+&?\s*[^\s;&|()]+`) })

func (c candidate) runsStartCommand() bool { return slices.ContainsFunc(c.startCommands(), c.runs) }

// runsLastCommand tells a server from the helpers that its start launches before it.
func (c candidate) runsLastCommand() bool {
	commands := slices.DeleteFunc(c.startCommands(), func(words []string) bool {
		return slices.Contains([]string{"echo", "wait", "true", "tee", "cat", "logger"}, words[0])
	})
	return len(commands) > 0 && c.runs(commands[len(commands)-1])
}

// runs reports whether the process's arguments end a command. The program's own path is left out, since a "#!" line
// or a shim changes it.
func (c candidate) runs(words []string) bool {
	if len(c.Args()) == 0 {
		return false
	}
	theirs := slices.Clone(c.Args())
	if at := slices.Index(theirs, c.Script()); at > 0 && !c.IsJava() {
		theirs = theirs[at:]
	}
	from := len(words) - len(theirs)
	return from >= 0 && filepath.Base(words[from]) == filepath.Base(theirs[0]) && slices.Equal(words[from+1:], theirs[1:])
}

func resolve(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

func within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
