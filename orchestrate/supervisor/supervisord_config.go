package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/inside"
)

const (
	maxIncludes   = 2000
	maxConfigFile = 1 << 20
)

// supervisordConfig is a daemon's file with those that it includes. No call tells a program's autorestart.
type supervisordConfig struct {
	path, cwd string
	sections  map[string]section
	// needsEnvironment means that supervisorctl cannot read the file without the daemon's variables.
	needsEnvironment bool
}

type section map[string]string

func (c supervisordConfig) get(name, key string) string { return c.sections[name][key] }

// configPaths lists where the daemon has looked for its file, in order.
func configPaths(args []string) (paths []string) {
	script := slices.IndexFunc(args, func(arg string) bool { return strings.HasSuffix(arg, "supervisord") })
	for i := script + 1; i < len(args); i++ {
		option, value, joined := strings.Cut(args[i], "=")
		// -c may follow options that take no value, as in -nc.
		letters, rest, hasC := strings.Cut(args[i], "c")
		if hasC && strings.TrimRight(letters, "nsk") == "-" {
			option, value, joined = "--configuration", rest, rest != ""
		}
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		if len(option) > len("--c") && strings.HasPrefix("--configuration", option) {
			paths = []string{value}
		}
	}
	if paths != nil {
		return paths
	}
	prefix := filepath.Dir(filepath.Dir(args[max(script, 0)]))
	return []string{prefix + "/etc/supervisord.conf", prefix + "/supervisord.conf", "supervisord.conf", "etc/supervisord.conf",
		"/etc/supervisord.conf", "/etc/supervisor/supervisord.conf"}
}

func readSupervisordConfig(daemon *proc.Process, user inside.User) (supervisordConfig, error) {
	c, view := supervisordConfig{sections: map[string]section{}}, inside.View{User: user}
	read := func(path string) error {
		text, err := view.ReadFile(path, maxConfigFile)
		c.parse(string(text), filepath.Dir(path), daemon.Getenv)
		return err
	}
	err := errors.New("it is gone")
	for _, path := range configPaths(daemon.Args()) {
		// A daemon may have left the folder that it was started in, which its shell has recorded.
		for _, c.cwd = range []string{daemon.Cwd(), daemon.Getenv("PWD")} {
			if !filepath.IsAbs(c.abs(path)) {
				continue
			}
			err = read(c.abs(path))
			if err != nil {
				continue
			}
			c.path = c.abs(path)
			for _, included := range c.includes(view) {
				_ = read(included)
			}
			return c, nil
		}
	}
	return c, fmt.Errorf("its configuration cannot be read: %w", err)
}

func (c supervisordConfig) abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.cwd, path)
}

func (c supervisordConfig) includes(view inside.View) (paths []string) {
	_ = view.Do(func(string) error {
		for pattern := range strings.FieldsSeq(c.get("include", "files")) {
			if !filepath.IsAbs(pattern) {
				pattern = filepath.Join(filepath.Dir(c.path), pattern)
			}
			if len(paths) < maxIncludes {
				found, _ := filepath.Glob(pattern)
				paths = append(paths, found...)
			}
		}
		return nil
	})
	return paths[:min(len(paths), maxIncludes)]
}

// parse reads Python's INI format, in which an indented line continues a value.
func (c *supervisordConfig) parse(text, here string, getenv func(string) string) {
	var name, key string
	keyIndent := 0
	for raw := range strings.Lines(text) {
		line := strings.TrimSpace(raw)
		for _, comment := range []string{" ;", "\t;", " #", "\t#"} {
			line, _, _ = strings.Cut(line, comment)
		}
		line = strings.TrimSpace(line)
		indent := len(raw) - len(strings.TrimLeft(raw, " \t"))
		switch at := strings.IndexAny(line, "=:"); {
		case line == "" || line[0] == ';' || line[0] == '#':
			continue
		case key != "" && indent > keyIndent:
			// Only a list of files is wanted whole.
			if name == "include" && len(c.sections[name][key]) < 1<<16 {
				c.sections[name][key] += " " + expand(line, here, getenv)
			}
		case line[0] == '[':
			name, _, _ = strings.Cut(line[1:], "]")
			key = ""
			if c.sections[name] == nil {
				c.sections[name] = section{}
			}
		case at > 0 && c.sections[name] != nil:
			key, keyIndent = strings.ToLower(strings.TrimSpace(line[:at])), indent
			c.sections[name][key] = expand(strings.TrimSpace(line[at+1:]), here, getenv)
			if name == "supervisorctl" && strings.Contains(line, "%(ENV_") {
				c.needsEnvironment = true
			}
		}
	}
}

// expand fills in %(here)s and %(ENV_NAME)s.
func expand(value, here string, getenv func(string) string) string {
	parts := strings.Split(value, "%(")
	for i := 1; i < len(parts); i++ {
		name, rest, _ := strings.Cut(parts[i], ")s")
		switch variable, ok := strings.CutPrefix(name, "ENV_"); {
		case i > 16: // each can be as long as the environment
			return value
		case ok:
			parts[i] = getenv(variable) + rest
		case name == "here":
			parts[i] = here + rest
		default:
			parts[i] = "%(" + parts[i]
		}
	}
	return strings.Join(parts, "")
}

// server returns the daemon's socket, or else its TCP port.
func (c supervisordConfig) server() (socket, port string) {
	if file := c.get("unix_http_server", "file"); file != "" {
		return c.abs(file), ""
	}
	address := c.get("inet_http_server", "port")
	if number, err := strconv.ParseUint(address[strings.LastIndex(address, ":")+1:], 10, 16); err == nil {
		return "", strconv.FormatUint(number, 10)
	}
	return "", ""
}

// program returns the section that a process comes from, or nil if that cannot be told.
func (c supervisordConfig) program(p program) section {
	name := p.group
	if group := c.sections["group:"+p.group]; group != nil {
		name = ""
		for member := range strings.SplitSeq(group["programs"], ",") {
			// The processes of one program usually have its name and a number.
			member = strings.TrimSpace(member)
			if strings.HasPrefix(p.name, member) && len(member) > len(name) {
				name = member
			}
		}
	}
	for _, kind := range []string{"program:", "fcgi-program:", "eventlistener:"} {
		if found := c.sections[kind+name]; found != nil {
			return found
		}
	}
	return nil
}

// settings reads a program's section, which is nil if it is not known.
func (p section) settings() (s Settings) {
	if p == nil {
		return s
	}
	seconds, _ := strconv.ParseInt(cmp.Or(p["stopwaitsecs"], "10"), 10, 32)
	s.setSignal(p["stopsignal"], proc.TERM)
	s.setTimeout(time.Duration(seconds) * time.Second)
	s.Broadcasts = isTrue(p["stopasgroup"])
	s.OKExit = parseExitCodes(p["exitcodes"])
	return s
}

func (p section) restarts(running program) restarts {
	switch autorestart := p["autorestart"]; {
	case isTrue(autorestart):
		return always
	// An exit before startsecs is a failed start, and is tried again.
	case isFalse(autorestart) && running.state == "RUNNING":
		return never
	}
	return maybe
}

func isTrue(value string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
}

func isFalse(value string) bool {
	return slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(value))
}
