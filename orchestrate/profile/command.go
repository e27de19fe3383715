package profile

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

// Launch is a command that starts a server as it runs now. It comes from the server's own words, so it is to be
// trusted with the rights of the server's user and no more.
type Launch struct {
	Args []string
	Dir  string
	// Doubt says what may be missing from it.
	Doubt string
}

// errTitled means that a process has put a title in place of its command line, and that nothing else tells of that.
var errTitled = errors.New("it has put a title in place of its command line")

// Relaunch mends what the kernel shows of a server's launch, whose Args are nil if a title has taken their place.
// known may be nil.
func Relaunch(known *config.Profile, p *proc.Process, shown Launch, listeners []proc.Socket) (Launch, error) {
	f := &fitting{files: files{p: p}}
	switch {
	case known == nil:
	case known.Name == "postgres" && shown.Args != nil:
		return withDataFolder(shown, p.Cwd()), nil
	case shown.Args != nil:
	case known.Name == "nginx":
		return nginxLaunch(p)
	case known.Name == "php-fpm":
		if name, whole := phpFPMFile(f.p); whole {
			return Launch{Args: []string{p.Exe(), "-y", name}, Dir: p.Cwd(), Doubt: "its title hides any options but its file"}, nil
		}
	case known.Name == "redis", known.Name == "valkey":
		return f.redisLaunch(listeners)
	}
	if shown.Args == nil {
		return shown, errTitled
	}
	return shown, nil
}

// withDataFolder makes a relative -D absolute, since postgres has moved into that folder.
func withDataFolder(l Launch, data string) Launch {
	l.Args = slices.Clone(l.Args)
	for i, arg := range l.Args[1:] {
		if l.Args[i] == "-D" && !path.IsAbs(arg) {
			l.Args[i+1] = data
		}
	}
	return l
}

// nginxLaunch cuts the title at its options, since their values may hold spaces.
func nginxLaunch(p *proc.Process) (Launch, error) {
	line, isMaster := strings.CutPrefix(p.Command(), "nginx: master process ")
	if !isMaster {
		return Launch{}, errTitled
	}
	line += " "
	args, options := []string{p.Exe()}, regexp.MustCompile(` -[cpegq]`).FindAllStringIndex(line, -1)
	for i, at := range options {
		end := len(line)
		if i+1 < len(options) {
			end = options[i+1][0]
		}
		args = append(args, line[at[0]+1:at[1]])
		if value := strings.TrimSpace(line[at[1]:end]); value != "" {
			args = append(args, value)
		}
	}
	return Launch{Args: args, Dir: p.Cwd()}, nil
}

// Configuration returns the text of the files that Adapt reads of a server.
func Configuration(known *config.Profile, p *proc.Process) string {
	if known == nil {
		return ""
	}
	return strings.Join(fit(known, p).texts, "\n")
}
