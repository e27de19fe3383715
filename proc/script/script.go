// Package script reads a shell script to tell which of its commands it would run again after they exit.
package script

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Script is the commands of a script that could be a server, each as the base names of its literal words.
type Script struct {
	// repeated are those that a loop would run again, and others the rest.
	repeated, others [][]string
	// chores are the names of the other commands that a loop would run again.
	chores []string
	// unreadable means that it may repeat anything.
	unreadable bool
}

// Parse reads a script in the language of sh or bash.
func Parse(text string) Script {
	if !strings.Contains(text, "while") && !strings.Contains(text, "until") && !strings.Contains(text, "((") {
		return Script{}
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return Script{unreadable: true}
	}
	r := reader{functions: map[string]*syntax.Stmt{}, seen: map[call]bool{}}
	for node := range syntax.Preorder(file) {
		if function, ok := node.(*syntax.FuncDecl); ok && function.Name != nil {
			r.functions[function.Name.Value] = function.Body
		}
	}
	r.read(file, position{})
	return r.Script
}

// Loops reports whether the script may repeat any server.
func (s Script) Loops() bool { return s.unreadable || len(s.repeated) > 0 }

// Repeats reports whether the script may run a child again. The child runs name, such as app.js, with program, such
// as node. One that the script does not name may be behind any variable, or behind a script that became it.
func (s Script) Repeats(program, name string) bool {
	mentions := func(words []string) bool { return slices.Contains(words, name) }
	starts := func(words []string) bool {
		return mentions(words) && (words[0] == name || slices.Contains(words, program))
	}
	if slices.ContainsFunc(s.repeated, mentions) || slices.Contains(s.chores, name) {
		return true
	}
	return s.Loops() && !slices.ContainsFunc(s.others, starts)
}

// position is how a command stands to the loops around it.
type position struct {
	// repeats means that a loop goes round again when the command exits, and repeatsJobs the same for one behind &.
	repeats, repeatsJobs bool
}

// call is a function in one position, which is read only once.
type call struct {
	name string
	position
}

type reader struct {
	Script
	functions map[string]*syntax.Stmt
	seen      map[call]bool
}

func (r *reader) read(top syntax.Node, at position) {
	syntax.Walk(top, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.FuncDecl:
			return false
		case *syntax.Stmt:
			if node.Background && node.Cmd != nil {
				r.read(node.Cmd, position{at.repeatsJobs, at.repeatsJobs})
				return false
			}
		case *syntax.WhileClause:
			r.readLoop(slices.Concat(node.Cond, node.Do), isEndless(node), at)
			return false
		case *syntax.ForClause:
			if counted, ok := node.Loop.(*syntax.CStyleLoop); ok {
				r.readLoop(node.Do, counted.Cond == nil, at)
				return false
			}
		case *syntax.CallExpr:
			r.readCommand(node, at)
			return false
		}
		return true
	})
}

// readLoop takes a loop that only starts jobs and then ends for no loop around them.
func (r *reader) readLoop(body []*syntax.Stmt, endless bool, outer position) {
	inner := position{repeats: true, repeatsJobs: outer.repeatsJobs || endless || watchesJobs(body)}
	for _, statement := range body {
		r.read(statement, inner)
	}
}

func (r *reader) readCommand(command *syntax.CallExpr, at position) {
	name := nameOf(command)
	if body := r.functions[name]; body != nil && !r.seen[call{name, at}] {
		r.seen[call{name, at}] = true
		r.read(body, at)
	}
	if len(command.Args) == 0 || r.functions[name] != nil {
		return
	}
	var words []string
	for _, word := range command.Args {
		words = append(words, path.Base(lastLiteral(word)))
	}
	switch {
	case isChore(command) && at.repeats:
		r.chores = append(r.chores, name)
	case isChore(command):
	case at.repeats:
		r.repeated = append(r.repeated, words)
	default:
		r.others = append(r.others, words)
	}
}

// lastLiteral is the text that a word ends in, as app.js in "$DIR/app.js".
func lastLiteral(word *syntax.Word) (text string) {
	for node := range syntax.Preorder(word) {
		switch node := node.(type) {
		case *syntax.Lit:
			text = node.Value
		case *syntax.SglQuoted:
			text = node.Value
		}
	}
	return text
}

func nameOf(command *syntax.CallExpr) string {
	if len(command.Args) == 0 {
		return ""
	}
	if command.Args[0].Lit() == "[" {
		return "test"
	}
	return path.Base(command.Args[0].Lit())
}

// chores are what scripts do around a server, and how they wait for another.
const chores = " : true false test echo printf read getopts shift set unset cd break continue return exit wait kill trap let expr " +
	"sleep date cat grep rm mv cp mkdir touch tee logger pgrep pidof curl wget ping pg_isready mysqladmin redis-cli "

func isChore(command *syntax.CallExpr) bool {
	name := nameOf(command)
	if name == "nc" {
		return len(command.Args) > 1 && strings.Contains(command.Args[1].Lit(), "z")
	}
	return strings.Contains(chores, " "+name+" ")
}

func isEndless(loop *syntax.WhileClause) bool {
	if len(loop.Cond) != 1 {
		return false
	}
	command, ok := loop.Cond[0].Cmd.(*syntax.CallExpr)
	if !ok {
		return false
	}
	// [ 1 ] and [ true ] have one word between the brackets.
	name := nameOf(command)
	constantTest := name == "test" && len(command.Args) == 3 && command.Args[1].Lit() != ""
	return constantTest || slices.Contains([]string{":", "true", "false", "sleep"}, name)
}

// watchesJobs reports whether a loop waits for its jobs, or looks whether they run.
func watchesJobs(body []*syntax.Stmt) bool {
	for node := range syntax.Preorder(&syntax.Block{Stmts: body}) {
		command, ok := node.(*syntax.CallExpr)
		if ok && slices.Contains([]string{"wait", "kill", "pgrep", "pidof", "ps", "jobs", "curl"}, nameOf(command)) {
			return true
		}
	}
	return false
}
