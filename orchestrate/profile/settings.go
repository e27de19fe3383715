package profile

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

// A target chooses what its configuration holds and includes, so reading it is bounded.
const (
	maxFiles       = 500
	maxConfigBytes = 4 << 20
)

var errTooMuch = errors.New("the configuration is too large")

// files reads a server's configuration with the server's own root and rights.
type files struct {
	p             *proc.Process
	opened, bytes int
	// texts are those of the files that have been read.
	texts []string
}

// abs resolves a path as the server would now.
func (f *files) abs(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join("/", f.p.Cwd(), name)
}

func (f *files) read(name string) (string, error) {
	f.opened++
	if f.opened > maxFiles || f.bytes > maxConfigBytes {
		return "", errTooMuch
	}
	text, err := f.p.View().ReadFile(f.abs(name), int64(maxConfigBytes-f.bytes+1))
	f.bytes += len(text)
	if f.bytes > maxConfigBytes {
		return "", errTooMuch
	}
	f.texts = append(f.texts, strings.TrimPrefix(string(text), "\ufeff"))
	return f.texts[len(f.texts)-1], err
}

// glob lists the files that a path names. Only its last part may have wildcards.
func (f *files) glob(pattern string) (found []string) {
	dir, base := path.Split(f.abs(pattern))
	if !strings.ContainsAny(base, "*?[") {
		return []string{pattern}
	}
	f.opened++
	if f.opened > maxFiles {
		return nil
	}
	folder, err := f.p.View().Open(dir, os.O_RDONLY, fs.ModeDir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, err := folder.Readdirnames(maxFiles)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil
	}
	slices.Sort(names)
	for _, name := range names {
		if matched, _ := path.Match(base, name); matched {
			found = append(found, dir+name)
		}
	}
	return found
}

// dialect is as much of a configuration language as it takes to find one setting.
type dialect struct {
	// comments begin a comment, and ends end a statement before the line does.
	comments, ends string
	// includes are the keys that name further files.
	includes []string
	// topLevel skips indented statements, which in a program are conditional or local.
	topLevel bool
}

// statements yields each "key value", "key = value", "key: value" or "key(value)", with the key in lower case.
func (d dialect) statements(text string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for line := range strings.Lines(text) {
			if d.topLevel && (line[0] == ' ' || line[0] == '\t') {
				continue
			}
			if at := strings.IndexAny(line, d.comments); at >= 0 {
				line = line[:at]
			}
			for statement := range strings.FieldsFuncSeq(line, func(c rune) bool { return strings.ContainsRune(d.ends, c) }) {
				statement = strings.TrimPrefix(strings.TrimSpace(statement), ":")
				at := strings.IndexAny(statement+" ", " \t=:(")
				value := strings.Trim(strings.TrimLeft(statement[at:], " \t=:("), " \t)\"'")
				if at > 0 && !yield(strings.ToLower(strings.Trim(statement[:at], `"`)), value) {
					return
				}
			}
		}
	}
}

// setting returns the last value of a key in a file and what it includes, or "". Relative includes are looked for in
// each of roots. The error is that of the first file, or says that there was too much to read.
func (f *files) setting(d dialect, name, key string, roots ...string) (value string, err error) {
	text, err := f.read(name)
	for k, v := range d.statements(text) {
		switch {
		case k == key:
			value = v
		case slices.Contains(d.includes, k):
			for _, included := range f.included(v, roots) {
				inner, err := f.setting(d, included, key, roots...)
				if errors.Is(err, errTooMuch) {
					return "", err
				}
				if inner != "" {
					value = inner
				}
			}
		}
	}
	return value, err
}

func (f *files) included(pattern string, roots []string) (found []string) {
	if path.IsAbs(pattern) {
		return f.glob(pattern)
	}
	for _, root := range roots {
		found = append(found, f.glob(path.Join(root, pattern))...)
	}
	return found
}

// options lists the values of an option that is written "--name value", "--name=value", "-n value" or "-nvalue".
func options(args []string, names ...string) (values []string) {
	for i, arg := range args {
		for _, name := range names {
			rest, ok := strings.CutPrefix(arg, name)
			switch {
			case !ok:
			case rest == "" && i+1 < len(args):
				values = append(values, args[i+1])
			case strings.HasPrefix(rest, "="):
				values = append(values, rest[1:])
			case rest != "" && len(name) == 2:
				values = append(values, rest)
			}
		}
	}
	return values
}

// option is the last of options, or "".
func option(args []string, names ...string) string {
	values := append([]string{""}, options(args, names...)...)
	return values[len(values)-1]
}

// words are the arguments of a process, even if it has joined them into a title.
func words(p *proc.Process) []string {
	if len(p.Args()) == 1 {
		return strings.Fields(p.Command())
	}
	return p.Args()
}

// parseLimit reads a time such as "30", "30s" or "1d", whose bare number counts units. Code is not a time.
func parseLimit(text string, unit time.Duration) (time.Duration, error) {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		text, unit = days, 24*time.Hour
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && n >= 0 {
		return time.Duration(min(n*float64(unit), float64(config.MaxDuration))), nil
	}
	if limit, err := config.ParseDuration(text); err == nil {
		return limit, nil
	}
	// The text is left out, since it can be anything that the file holds.
	return 0, errors.New("it is not a plain number")
}
