package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// The limits on a file, which docs/file.md states.
const (
	maxBytes       = 256 << 10
	maxEntries     = 1000
	maxName        = 64
	maxMergeDepth  = 16
	maxValues      = 200_000
	maxPatternSize = 100_000
)

// Text that is copied from a web page has spaces that neither YAML nor a shell takes for spaces.
const (
	noBreakSpace = '\u00a0'
	retypeSpaces = "replace the file's no-break spaces (U+00A0) with ordinary ones"
)

// reader turns YAML nodes into values. It keeps the first error, and after that reads nothing.
type reader struct {
	// name is the file in messages, and dir is what its paths are relative to.
	name, dir string
	err       *fault.Error
	// Aliases let a small file stand for a huge one, so the work is counted as it is done.
	values, patternSize int
}

// entry is a value with the key that it stands under. The items of a list stand under the list's key.
type entry struct {
	key       string
	at, value *yaml.Node
}

// fail records an error unless there is one already. The caller adds the hint.
func (r *reader) fail(at *yaml.Node, format string, args ...any) mistake {
	place := r.name
	if at.Line > 0 {
		place = fmt.Sprintf("%s:%d:%d", r.name, at.Line, max(at.Column, 1))
	}
	err := fault.New("%s: %s", place, fmt.Sprintf(format, args...))
	r.err = cmp.Or(r.err, err)
	return mistake{err}
}

// mistake is an error that the reader has taken note of.
type mistake struct{ err *fault.Error }

func (m mistake) try(format string, args ...any) mistake {
	m.err.Hint = fmt.Sprintf(format, args...)
	return m
}

// document returns the file's only document, which is empty for an empty file.
func (r *reader) document(source []byte) entry {
	root := &yaml.Node{Kind: yaml.MappingNode}
	found := false
	for decoder := yaml.NewDecoder(bytes.NewReader(source)); r.err == nil; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		switch {
		case err != nil:
			r.badSyntax(err, source)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case found:
			r.fail(document.Content[0], "a second document begins here").try("remove the --- above, and keep every service under one \"services\"")
		default:
			root, found = document.Content[0], true
		}
	}
	return entry{"the file", root, root}
}

func (r *reader) badSyntax(err error, source []byte) {
	at, text := &yaml.Node{}, err.Error()
	hint := `check the indentation, and quote text that holds ": " or " #" or starts with one of * & [ { % @`
	if bad, ok := errors.AsType[*yaml.LoadError](err); ok {
		at.Line, at.Column, text = bad.Mark.Line, bad.Mark.Column, bad.Message
		if bad.ContextMark.Line > 0 && bad.ContextMark.Line != at.Line {
			text += fmt.Sprintf(" (%s that begins on line %d)", bad.ContextMsg, bad.ContextMark.Line)
		}
		switch {
		case bad.Stage == yaml.ReaderStage:
			hint = "save the file as UTF-8 text"
		case bytes.ContainsRune(source, noBreakSpace):
			hint = retypeSpaces
		case strings.Contains(text, "tab"), strings.Contains(text, "cannot start any token"):
			hint = "indent with spaces, never tabs, and quote text that starts with % @ or `"
		case strings.Contains(text, "escape"):
			hint = "put a pattern in 'single quotes', where \\ stands for itself"
		}
	}
	r.fail(at, "not valid YAML: %.200s", text).try("%s", hint)
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// follow resolves an alias, and counts the value.
func (r *reader) follow(n *yaml.Node) *yaml.Node {
	target := cmp.Or(n.Alias, n)
	r.values += 1 + len(target.Value)/64
	if r.values > maxValues && r.err == nil {
		r.fail(n, "the file has over %d values once its aliases are expanded", maxValues).try("split it into several files")
	}
	return target
}

// is checks the kind of a value. want completes "KEY takes ...".
func (r *reader) is(e entry, kind yaml.Kind, want string) bool {
	got := "a single value"
	switch n := e.value; {
	case r.err != nil:
		return false
	case isNull(n):
		r.fail(e.at, "%s has no value", e.key).try("give it %s, indented further if on the next line, or remove it", want)
		return false
	case strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!"):
		// YAML would drop the "!" of a shell command without a word.
		r.fail(n, "%s starts with %.40q, which YAML reads as a tag", e.key, n.Tag).try("put the value in quotes")
		return false
	case n.Kind == kind:
		return true
	case n.Kind == yaml.SequenceNode:
		got = "a list"
	case n.Kind == yaml.MappingNode:
		got = "keys and values"
	}
	hint := `write each as "key: value", with a space after the colon and no "-" before it`
	if kind == yaml.ScalarNode {
		hint = `write one value, in quotes if it holds ": " or starts with [ or {`
	}
	r.fail(e.value, "%s takes %s, not %s", e.key, want, got).try("%s", hint)
	return false
}

// entries lists a mapping in its order, followed by what its merge keys add.
func (r *reader) entries(e entry) []entry { return r.merged(e, 0) }

func (r *reader) merged(e entry, depth int) (list []entry) {
	if depth > maxMergeDepth {
		r.fail(e.at, "merges are nested over %d deep, or merge themselves", maxMergeDepth).try("merge an anchor that is defined outside this mapping")
	}
	if !r.is(e, yaml.MappingNode, "keys and values") {
		return nil
	}
	var inherited []entry
	seen := map[string]*yaml.Node{}
	for pair := range slices.Chunk(e.value.Content, 2) {
		key := r.follow(pair[0])
		item := entry{strings.TrimSpace(key.Value), pair[0], r.follow(pair[1])}
		switch first := seen[item.key]; {
		case r.err != nil:
			return nil
		case key.Kind != yaml.ScalarNode:
			r.fail(pair[0], "a key must be a word").try("fill in any {{template}}, and quote text that starts with { or [")
		case key.ShortTag() == "!!merge":
			for _, source := range r.items(item) {
				inherited = append(inherited, r.merged(source, depth+1)...)
			}
		case first != nil:
			r.fail(item.at, "%.70q is given twice, first on line %d", item.key, first.Line).try("remove or rename one of them")
		default:
			seen[item.key], list = item.at, append(list, item)
		}
	}
	for _, item := range inherited {
		if seen[item.key] == nil {
			seen[item.key], list = item.at, append(list, item)
		}
	}
	return list
}

// items lists a sequence. Any other value is a list of one.
func (r *reader) items(e entry) (list []entry) {
	if e.value.Kind != yaml.SequenceNode {
		return []entry{e}
	}
	for _, n := range e.value.Content {
		list = append(list, entry{e.key, n, r.follow(n)})
		if r.err != nil {
			return nil
		}
	}
	return list
}

// fields says how to read each key of a mapping.
type fields map[string]func(entry)

// read reads a mapping with fixed keys, and returns those that it has. Keys that start with "x-" hold anchors.
func (r *reader) read(e entry, known fields) map[string]entry {
	if r.err == nil && e.value.Kind == yaml.ScalarNode && e.value.Value != "" && !isNull(e.value) {
		r.fail(e.value, "%s takes keys and values, not a single value", e.key).
			try(`write "key: value", with a space after the colon; the keys are %s`, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	given := map[string]entry{}
	for _, item := range r.entries(e) {
		if read := known[item.key]; read != nil {
			given[item.key] = item
			read(item)
		} else if !strings.HasPrefix(item.key, "x-") {
			r.unknownKey(e, item, known)
		}
		if r.err != nil {
			break
		}
	}
	return given
}

func (r *reader) unknownKey(in, item entry, known fields) {
	hint := offer(item.key, slices.Sorted(maps.Keys(known)))
	if before, _, joined := strings.Cut(item.key, ":"); joined && known[before] != nil {
		hint = "put a space after the colon"
	}
	r.fail(item.at, "unknown key %.70q in %s", item.key, in.key).try("%s", hint)
}

// atMostOne refuses a mapping that has two of these keys, and reports whether it has one.
func (r *reader) atMostOne(given map[string]entry, hint string, keys ...string) bool {
	keys = slices.DeleteFunc(keys, func(key string) bool { return given[key].at == nil })
	if len(keys) > 1 {
		r.fail(given[keys[1]].at, "%s and %s cannot be given together", keys[0], keys[1]).try("%s", hint)
	}
	return len(keys) > 0
}

// verbatim returns a scalar as it is written, so that 010 and 1.10 keep their zeros. It may be empty.
func (r *reader) verbatim(e entry) string {
	if isNull(e.value) && e.value.Value == "" {
		return ""
	}
	if !isNull(e.value) && !r.is(e, yaml.ScalarNode, "one value") {
		return ""
	}
	if strings.ContainsRune(e.value.Value, 0) {
		r.fail(e.value, "%.70q holds a NUL character", e.key).try("remove it")
	}
	return e.value.Value
}

// command returns text that is not blank, and may have several lines.
func (r *reader) command(e entry) string {
	if !r.is(e, yaml.ScalarNode, "one value") {
		return ""
	}
	text := strings.TrimSpace(r.verbatim(e))
	if text == "" {
		r.fail(e.value, "%s is empty", e.key).try("give it a value, or remove it")
	} else if strings.ContainsRune(text, noBreakSpace) {
		r.fail(e.value, "%s holds a no-break space", e.key).try(retypeSpaces)
	}
	return text
}

// line returns one line of text that is not blank.
func (r *reader) line(e entry) string {
	text := r.command(e)
	if strings.ContainsFunc(text, unicode.IsControl) {
		r.fail(e.value, "%s holds a line break or a control character", e.key).try("write it on one line, in 'single quotes' if it holds a \\")
	}
	return text
}

func (r *reader) path(e entry) string {
	path := r.line(e)
	if strings.HasPrefix(path, "~") || strings.HasPrefix(path, "$") || strings.Contains(path, "${") {
		r.fail(e.value, "%s is %.70q, but ~ and variables are not expanded in paths", e.key, path).try("write the whole path, or one relative to this file")
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(r.dir, path)
}

// parsed reads a line with a parser that flags use too, and gives its error a place.
func parsed[T any](r *reader, e entry, parse func(string) (T, error)) (value T) {
	text := r.line(e)
	if r.err != nil {
		return value
	}
	value, err := parse(text)
	if err != nil {
		r.fail(e.value, "%.300s", err).try("%s", fault.Of(err).Hint)
	}
	return value
}

func (r *reader) pattern(e entry) *regexp.Regexp {
	return parsed(r, e, func(text string) (*regexp.Regexp, error) {
		r.patternSize += len(text)
		if r.patternSize <= maxPatternSize {
			if tree, err := syntax.Parse(text, syntax.Perl); err == nil {
				r.patternSize += expanded(tree)
			}
		}
		if r.patternSize > maxPatternSize {
			return nil, fault.New("the file's patterns are too large, with their repeats written out").Try("shorten them, or use * and + in place of {n}")
		}
		return proc.ParsePattern(text)
	})
}

// expanded is about how large a pattern is once it is compiled.
func expanded(tree *syntax.Regexp) int {
	size := 1 + len(tree.Rune)/2
	for _, sub := range tree.Sub {
		size += expanded(sub)
	}
	return size * max(1, tree.Min, tree.Max)
}
