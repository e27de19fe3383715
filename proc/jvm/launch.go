package jvm

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

// Main returns what a JVM runs, as it was launched: a class, a jar or war, a source file, or the class or else the
// module of -m. It is "" if unknown. args is the command line, and nothing else is read if that tells.
func Main(pid int, args []string) string {
	if len(args) == 0 {
		return ""
	}
	var started launch
	// Any other program, be it jshell or one that embeds a JVM, has arguments of its own kind.
	if isLauncher(path.Base(args[0])) || isLauncher(program(pid)) {
		started = parseLaunch(args[1:], func(name string) (string, error) { return readOptionFile(pid, name) })
		if !started.usesFiles {
			return started.name()
		}
	}
	// A file may have changed or gone since the launch, so the JVM's own record has the last word.
	if view, err := inside.Of(pid); err == nil {
		loaded, _ := readImage(pid)
		command := readCounters(view, loaded)["sun.rt.javaCommand"]
		if _, source, ok := strings.Cut(command, " "); ok && strings.HasPrefix(command, "jdk.compiler/com.sun.tools.javac.launcher.") {
			command = source
		}
		if command != "" && !strings.HasPrefix(command+" ", started.main+" ") {
			started = parseCommand(command)
		}
	}
	return started.name()
}

func isLauncher(name string) bool { return name == "java" || name == "jsvc" }

// launch is what the java launcher makes of its arguments.
type launch struct {
	options []string
	main    string
	module  bool
	// usesFiles is set if an @argfile came before main, and err if one could not be read.
	usesFiles bool
	err       error
}

func (l launch) name() string {
	if _, class, _ := strings.Cut(l.main, "/"); l.module && class != "" {
		return class
	}
	return l.main
}

// parseCommand reads a JVM's record of its main and arguments, which are joined by spaces with no quoting.
func parseCommand(command string) launch {
	first, _, _ := strings.Cut(command, " ")
	isFile := func(name string) bool { return slices.Contains([]string{".jar", ".war", ".java"}, path.Ext(name)) }
	if !path.IsAbs(first) {
		return launch{main: first, module: !isFile(first) && !strings.HasPrefix(first, ".")}
	}
	end := 0
	for word := range strings.SplitSeq(command, " ") {
		if end > 0 && (path.IsAbs(word) || strings.HasPrefix(word, "-")) {
			break
		}
		end += len(word) + 1
		if isFile(word) {
			return launch{main: command[:end-1]}
		}
	}
	return launch{main: first}
}

// parseLaunch reads the arguments that follow "java". JDK_JAVA_OPTIONS has no say in main: the launcher refuses a
// class, -jar or -m there.
func parseLaunch(args []string, read func(name string) (string, error)) launch {
	const maxFiles = 64
	var (
		l                   launch
		files               int
		isValue, jar, plain bool
	)
	for _, arg := range args {
		words := []string{arg}
		if name, ok := strings.CutPrefix(arg, "@"); ok && name != "" && !plain {
			words[0] = name
			if name[0] != '@' {
				l.usesFiles = true
				files++
				if files > maxFiles {
					return launch{usesFiles: true, err: fmt.Errorf("more than %d argument files", maxFiles)}
				}
				text, err := read(name)
				words, l.err = splitArgFile(text), cmp.Or(l.err, err)
			}
		}
		for _, word := range words {
			module, joined := strings.CutPrefix(word, "--module=")
			switch {
			case isValue:
				isValue = false
			case joined, l.module, !strings.HasPrefix(word, "-"):
				// After a file that could not be read, this may as well be an argument of the app's.
				if l.err == nil || jar {
					l.main, l.module = module, l.module || joined
				}
				return l
			default:
				l.options = append(l.options, word)
				l.module = word == "-m" || word == "--module"
				jar = jar || word == "-jar"
				plain = plain || word == "--disable-@files"
				isValue = takesValue(word)
			}
		}
	}
	return l
}

func takesValue(option string) bool {
	switch option {
	case "-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path", "--add-modules",
		"--limit-modules", "--add-exports", "--add-opens", "--add-reads", "--patch-module", "--enable-native-access",
		"--enable-final-field-mutation", "--source", "-d", "--describe-module":
		return true
	case "-home", "-java-home", "-jvm", "-user", "-cwd", "-umask", "-wait", "-outfile", "-errfile", "-pidfile", "-procname":
		return true // jsvc's
	}
	return false
}

// splitArgFile splits an @argfile into arguments. A backslash escapes only inside quotes, the end of a line closes
// a quote, and a comment takes with it the unquoted text that it touches.
func splitArgFile(text string) []string {
	const space = " \t\f\r\n"
	var (
		words  []string
		word   []byte
		quoted int // how much of word ends with its last quote
		quote  byte
		open   bool
	)
	for text != "" {
		c := text[0]
		text = text[1:]
		switch {
		case c == '\n', c == '\r', quote == 0 && strings.IndexByte(space, c) >= 0:
			if open {
				words = append(words, string(word))
			}
			word, quoted, quote, open = word[:0], 0, 0, false
		case quote == 0 && c == '#':
			end := strings.IndexAny(text, "\r\n")
			if end < 0 {
				return words
			}
			text, word, open = strings.TrimLeft(text[end:], space), word[:quoted], quoted > 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, open = c, true
		case quote != 0 && c == quote:
			quote, quoted = 0, len(word)
		case quote != 0 && c == '\\' && text != "":
			c, text = text[0], text[1:]
			if c == '\n' || c == '\r' {
				text = strings.TrimLeft(text, space)
			} else if at := strings.IndexByte("nrtf", c); at >= 0 {
				word = append(word, "\n\r\t\f"[at])
			} else {
				word = append(word, c)
			}
		default:
			word, open = append(word, c), true
		}
	}
	if len(word) > 0 {
		words = append(words, string(word))
	}
	return words
}

// readOptionFile reads a file that the command line of a process names.
func readOptionFile(pid int, name string) (string, error) {
	const limit = 4 << 20
	view, err := inside.Of(pid)
	if err != nil {
		return "", err
	}
	if !path.IsAbs(name) {
		cwd, err := procfs.Link(pid, "cwd")
		if err != nil {
			return "", err
		}
		root, _ := procfs.Link(pid, "root")
		name = strings.TrimPrefix(cwd, strings.TrimSuffix(root, "/")) + "/" + name
	}
	for _, own := range []string{"/dev/stdin", "/dev/fd/", "/proc/"} {
		if strings.HasPrefix(name, own) {
			return "", fmt.Errorf("%q was a descriptor of the JVM's", name)
		}
	}
	text, err := view.ReadFile(name, limit+1)
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read %q: %s", name, brief(cause(err).Error()))
	case len(text) > limit:
		return "", fmt.Errorf("%q is over 4 MiB", name)
	}
	return string(text), nil
}
