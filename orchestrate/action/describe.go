package action

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"

	"softstop.example/softstop/orchestrate/config"
)

// Describe words an action for the plan. The label leaves out arguments, variables and all of a URL but its host,
// since those may hold secrets.
func Describe(a config.Action) (text, label string) {
	switch {
	case a.Exec != "":
		return "exec " + strings.TrimSpace(a.Exec), "exec " + ReadScript(a.Exec).Name()
	case a.HTTP != nil:
		method := cmp.Or(a.HTTP.Method, "GET")
		address, err := url.Parse(a.HTTP.URL)
		if err != nil {
			return method + " " + a.HTTP.URL, method
		}
		return method + " " + address.Redacted(), method + " " + address.Host
	case a.PowerButton != nil:
		return "power button, through " + a.PowerButton.Path, "power button"
	case a.FIFO != nil:
		return "write " + quote(strings.TrimSpace(a.FIFO.Text)) + " to " + a.FIFO.Path, "write to " + path.Base(a.FIFO.Path)
	}
	return a.Signal.String(), a.Signal.String()
}

// String writes the command so that it can be pasted into a shell.
func (c Command) String() string {
	var words []string
	if c.Dir != "" {
		words = append(words, "cd", quote(c.Dir), "&&")
	}
	for _, entry := range c.Env {
		name, value, _ := strings.Cut(entry, "=")
		words = append(words, name+"="+quote(value))
	}
	for i, arg := range c.Argv {
		// Only before the program is name=value an assignment.
		if name, value, found := strings.Cut(arg, "="); i > 0 && found && quote(name) == name {
			words = append(words, name+"="+quote(value))
		} else {
			words = append(words, quote(arg))
		}
	}
	return strings.Join(words, " ")
}

func quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,@+%"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Script is what can be told of a shell script without running it.
type Script struct {
	// Before is the comments and assignments that come first, and Program the word after them, as it was written.
	// Both are "" if the script starts in another way.
	Before, Program string
	// Alone means that the script is this one command.
	Alone bool
}

var scriptStart = sync.OnceValue(func() *regexp.Regexp {
	const (
		variable = `\$\w+|\$\{\w+\}`
		word     = `(?:[^\s'"\\;&|<>()$\x60]|\\.|` + variable + `|'[^']*'|"(?:[^"\\$\x60]|\\.|` + variable + `)*")+`
		gap      = `(?:[ \t]|\\\n)+`
	)
	return regexp.MustCompile(`^((?:\s|#.*\n)*(?:\w+=(?:` + word + `)?` + gap + `)*)(` + word + `)` +
		`(?:((?:` + gap + `|[<>]&?|` + word + `)*\s*$)|[\s;&|<>])`)
})

// ReadScript finds the first program of a script.
func ReadScript(script string) Script {
	at := scriptStart().FindStringSubmatchIndex(script)
	if at == nil {
		return Script{}
	}
	s := Script{Before: script[:at[3]], Program: script[at[4]:at[5]], Alone: at[6] >= 0}
	// An assignment that could not be read, a comment, a function's definition and the 2 of 2> are no program.
	isFunction := strings.HasPrefix(strings.TrimSpace(script[at[5]:]), "(")
	if strings.ContainsAny(s.Program, "=#") || isFunction || strings.Trim(s.Program, "0123456789") == "" {
		return Script{}
	}
	return s
}

// Name is the program without its folder, or "sh" if that cannot be told.
func (s Script) Name() string {
	// Quotes around a whole command line make it one word, arguments and all.
	if s.Program == "" || strings.ContainsAny(s.Program, " \t\n:") {
		return "sh"
	}
	return path.Base(strings.NewReplacer(`"`, "", "'", "").Replace(s.Program))
}
