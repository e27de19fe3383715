package config

import (
	"time"

	"go.yaml.in/yaml/v4"
)

const defaultCommandsTimeout = 30 * time.Second

// commands reads none, a shell command, a list of commands and requests, or a mapping that also has their timeout.
// method is that of a request which gives none.
func (r *reader) commands(e entry, method string) Commands {
	c := Commands{None: isNone(e.value), Timeout: defaultCommandsTimeout}
	switch {
	case c.None:
	case e.value.Kind != yaml.MappingNode:
		c.Actions = r.commandList(e, method)
	default:
		var only Action
		known := r.commandFields(&only, method)
		known["actions"] = func(e entry) { c.Actions = r.commandList(e, method) }
		known["timeout"] = func(e entry) { c.Timeout = parsed(r, e, ParseDuration) }
		if !r.atMostOne(r.read(e, known), "list them under actions, in the order in which they run", "exec", "http", "actions") {
			r.fail(e.at, "%s has nothing to run", e.key).try("give it exec, http or actions")
		}
		if only != (Action{}) {
			c.Actions = []Action{only}
		}
	}
	return c
}

func (r *reader) commandFields(a *Action, method string) fields {
	return fields{
		"exec": func(e entry) { a.Exec = r.command(e) },
		"http": func(e entry) { a.HTTP = r.http(e, method) },
	}
}

func (r *reader) commandList(e entry, method string) (list []Action) {
	for _, item := range r.items(e) {
		var a Action
		if item.value.Kind != yaml.MappingNode {
			a.Exec = r.command(item)
		} else {
			item.key = "an action"
			given := r.read(item, r.commandFields(&a, method))
			if !r.atMostOne(given, `start each action with its own "-"`, "exec", "http") {
				r.fail(item.at, "an action is empty").try("give it exec or http")
			}
		}
		list = append(list, a)
	}
	if len(list) == 0 {
		r.fail(e.at, "%s has nothing to run", e.key).try("give it a command, or write none")
	}
	return list
}
