package draft

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

const heading = `# Written by softstop init from what was running. Each TODO marks what it could not work out.
# env leaves out the variables that a start passes on from the shell that ran init.
`

// Render returns the text of the file.
func Render(services []*Service) ([]byte, error) {
	text := bytes.NewBufferString(heading + "services:")
	for _, s := range services {
		entry := mapping()
		add(entry, s.Name, s.keys())
		body, err := yaml.Dump(entry, yaml.WithIndent(2), yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
		if err != nil {
			return nil, err
		}
		text.WriteString("\n")
		for _, line := range s.comments() {
			text.WriteString("  # " + line + "\n")
		}
		for line := range strings.Lines(string(body)) {
			text.WriteString("  " + line)
		}
	}
	return text.Bytes(), nil
}

// comments hold text from processes, in which a line break would begin a key.
func (s *Service) comments() (lines []string) {
	for _, todo := range s.Todo {
		lines = append(lines, "TODO: "+todo)
	}
	if s.guess != "" {
		lines = append(lines, "it runs as: "+s.guess)
	}
	for i, line := range lines {
		lines[i] = strings.Map(func(c rune) rune {
			if isAwkward(c) {
				return '?'
			}
			return c
		}, line)
	}
	return lines
}

func (s *Service) keys() *yaml.Node {
	keys := mapping()
	addText := func(key, text string) {
		if text != "" {
			add(keys, key, scalar(text))
		}
	}
	addText("process", s.Selector.Name)
	if s.Selector.Match != nil {
		addText("match", s.Selector.Match.String())
	}
	if port := s.Selector.Port.Number; port != 0 {
		add(keys, "port", number(port))
	}
	addText("pidfile", s.Selector.Pidfile)
	addText("user", s.Selector.User)
	if s.dependencies != nil {
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, d := range s.dependencies {
			item := scalar(d.Name)
			item.LineComment = d.why
			list.Content = append(list.Content, item)
		}
		add(keys, "depends_on", list)
	}
	addText("start", s.Start)
	addText("start_user", s.StartUser)
	addText("dir", s.Dir)
	addText("log", s.Log)
	if port := s.Ready.Port.Number; port != 0 {
		ready := mapping()
		ready.Style = yaml.FlowStyle
		add(ready, "port", number(port))
		add(keys, "ready", ready)
	}
	if len(s.Env) > 0 {
		env := mapping()
		for _, name := range slices.Sorted(maps.Keys(s.Env)) {
			add(env, name, scalar(s.Env[name]))
		}
		add(keys, "env", env)
	}
	return keys
}

func mapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode} }

func add(to *yaml.Node, key string, value *yaml.Node) {
	to.Content = append(to.Content, scalar(key), value)
}

func number(n int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: strconv.Itoa(n)}
}

// scalar keeps a text on one line.
func scalar(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if strings.IndexFunc(text, isAwkward) >= 0 {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
