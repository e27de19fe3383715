package launch

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// checkScript has the shell read the script and look for its first program, and runs neither. It returns the script
// to run, in which a lone program takes the shell's place.
func (p prepared) checkScript() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	script, said := p.Service.Service.Start, ""
	ask := func(argv ...string) error { return p.command(argv).Run(ctx, func(line string) { said = line }) }
	if err := ask("/bin/sh", "-n", "-c", script); err != nil {
		if said == "" {
			return "", err
		}
		return "", fault.New("sh cannot read its start command").Try("%s", said)
	}
	first := action.ReadScript(script)
	if first.Program == "" {
		return script, nil
	}
	// ReadScript admits nothing that would run a command as it is expanded.
	lookUp := first.Before + "\nset -- " + first.Program + `
		test $# != 0 || exit 0
		found=$(command -v -- "$1") || exit
		case $found in */*) test -f "$found" && test -x "$found" && echo program/;; esac`
	if err := ask(action.Shell(lookUp)...); err != nil {
		hint := "check its path and its mode; the command runs in " + p.Dir
		if env, _ := p.inheritedEnv(); env != nil {
			hint += ", with the old process's PATH unless you pass --update-env"
		}
		return "", fault.New("%s is not a program that %s can run", first.Name(), p.userName()).Try("%s", hint)
	}
	command := strings.TrimPrefix(script, first.Before)
	if err := p.checkCode(firstCommand(p.Dir, command)); err != nil {
		return "", err
	}
	if first.Alone && said == "program/" {
		return first.Before + "exec " + command, nil
	}
	return script, nil
}

// firstCommand returns the words of a script's first program as they are written, and the folder that it runs in.
func firstCommand(dir, script string) (string, []string) {
	line, _, _ := strings.Cut(strings.ReplaceAll(script, "\\\n", " "), "\n")
	words := strings.Fields(line)
	if len(words) > 3 && words[0] == "cd" && words[2] == "&&" && isPlain(words[1]) {
		dir, words = under(dir, words[1]), words[3:]
	}
	for len(words) > 0 && (words[0] == "exec" || words[0] == "nohup") {
		words = words[1:]
	}
	if end := slices.IndexFunc(words, func(word string) bool { return strings.ContainsAny(word, `;&|<>'"\`) }); end >= 0 {
		words = words[:end]
	}
	return dir, words
}

func isPlain(word string) bool { return !strings.ContainsAny(word, "$`*?[~'\"\\") }

// checkCode makes sure of the jar or script that a command runs, where the arguments plainly name a file.
func (p prepared) checkCode(dir string, args []string) error {
	code := proc.ScriptIn(args)
	endings := []string{".jar", ".war", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php", ".pl", ".sh"}
	if !isPlain(code) || !slices.Contains(endings, filepath.Ext(code)) || slices.Contains(args, "-m") {
		return nil
	}
	path := under(dir, code)
	if err := p.as.Do(func(string) error { return access(path, unix.R_OK) }); errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return fault.New("%s cannot read %s: %v", p.userName(), path, err).Try("put the file back, or correct the start command")
	}
	return nil
}

// under makes a path absolute. It is not cleaned, since ".." after a link is not the folder before it.
func under(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}
