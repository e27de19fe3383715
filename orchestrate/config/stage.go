package config

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// ruleFields are the keys that services and profiles share.
func (r *reader) ruleFields(rules *Rules) fields {
	return fields{
		"role":      func(e entry) { rules.Role = parsed(r, e, parseRole) },
		"drain":     func(e entry) { rules.Drain = r.stage(e) },
		"terminate": func(e entry) { rules.Terminate = r.stage(e) },
		"kill":      func(e entry) { rules.Kill = parsed(r, e, ParseKill) },
		"hold":      func(e entry) { rules.Hold = new(parsed(r, e, ParseDuration)) },
		"idle":      func(e entry) { rules.Idle = r.pattern(e) },
		"ok_exit": func(e entry) {
			for _, item := range r.items(e) {
				rules.OKExit = append(rules.OKExit, parsed(r, item, ParseExitCode))
			}
		},
		"harmful": func(e entry) {
			rules.Harmful = map[proc.Signal]string{}
			for _, item := range r.entries(e) {
				rules.Harmful[parsed(r, entry{e.key, item.at, r.follow(item.at)}, proc.ParseSignal)] = r.line(item)
			}
		},
	}
}

func isNone(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && strings.EqualFold(strings.TrimSpace(n.Value), "none")
}

func (r *reader) stage(e entry) (s StageRules) {
	if isNone(e.value) {
		return StageRules{None: true}
	}
	if e.value.Kind != yaml.MappingNode {
		return StageRules{Actions: r.actions(e)}
	}
	var only Action
	known := fields{
		"actions": func(e entry) { s.Actions = r.actions(e) },
		"timeout": func(e entry) { s.Timeout = new(parsed(r, e, ParseDuration)) },
		"limit":   func(e entry) { s.Limit = new(parsed(r, e, ParseDuration)) },
		"until":   func(e entry) { s.Until = parsed(r, e, ParseCondition) },
	}
	maps.Copy(known, r.actionFields(&only))
	given := r.read(e, known)
	r.atMostOne(given, "list them under actions, in the order in which they run", "signal", "exec", "http", "actions")
	if until, ok := given["until"]; ok && e.key != "drain" {
		r.fail(until.at, "%s takes no until, since it ends when the processes are gone", e.key).try("move until to the drain")
	}
	if only != (Action{}) {
		s.Actions = []Action{only}
	}
	return s
}

func (r *reader) actionFields(a *Action) fields {
	return fields{
		"signal": func(e entry) { a.Signal = parsed(r, e, ParseStageSignal) },
		"exec":   func(e entry) { a.Exec = r.command(e) },
		"http":   func(e entry) { a.HTTP = r.http(e, "POST") },
	}
}

func (r *reader) actions(e entry) (list []Action) {
	for _, item := range r.items(e) {
		var a Action
		if item.value.Kind != yaml.MappingNode {
			a.Signal = parsed(r, item, parseBareSignal)
		} else {
			item.key = "an action"
			given := r.read(item, r.actionFields(&a))
			if !r.atMostOne(given, `start each action with its own "-"`, "signal", "exec", "http") {
				r.fail(item.at, "an action is empty").try("give it signal, exec or http")
			}
		}
		list = append(list, a)
		if r.err != nil {
			return nil
		}
	}
	if len(list) == 0 {
		r.fail(e.at, "%s has no actions", e.key).try("list some, or write none for the stage")
	}
	return list
}

// parseBareSignal reads a signal where someone may have meant a time, a command or a URL.
func parseBareSignal(text string) (proc.Signal, error) {
	if _, err := proc.ParseSignal(text); err != nil {
		return 0, fault.Of(err).Try("write a signal such as TERM, or none, {timeout: 30s}, {exec: COMMAND} or {http: URL}")
	}
	// "drain: 30" is far more likely seconds than PWR. These are the numbers that people do write for signals.
	if n, err := strconv.Atoi(text); err == nil && !slices.Contains([]int{1, 2, 3, 9, 12, 15}, n) {
		return 0, fault.New("%d could be a signal or a time", n).Try("write {timeout: %ds} or {signal: %[1]d}", n)
	}
	return ParseStageSignal(text)
}

func (r *reader) http(e entry, method string) *HTTP {
	h := &HTTP{Method: method}
	if e.value.Kind != yaml.MappingNode {
		h.URL = parsed(r, e, func(text string) (_ string, err error) {
			if word, rest, spaced := strings.Cut(text, " "); spaced && !strings.Contains(word, "/") {
				if h.Method, err = parseMethod(word); err != nil {
					return "", err
				}
				text = strings.TrimSpace(rest)
			}
			return parseURL(text)
		})
		return h
	}
	r.read(e, fields{
		"url":     func(e entry) { h.URL = parsed(r, e, parseURL) },
		"method":  func(e entry) { h.Method = parsed(r, e, parseMethod) },
		"body":    func(e entry) { h.Body = r.verbatim(e) },
		"headers": func(e entry) { h.Headers = r.headers(e) },
	})
	if h.URL == "" {
		r.fail(e.at, "http has no url").try("add url: http://127.0.0.1:8080/path")
	}
	return h
}

func (r *reader) headers(e entry) map[string]string {
	headers := map[string]string{}
	foreign := func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c) }
	for _, item := range r.entries(e) {
		if item.key == "" || strings.ContainsFunc(item.key, foreign) {
			r.fail(item.at, "%.70q cannot be the name of a header", item.key).try("write Name: value")
		}
		headers[item.key] = r.line(item)
	}
	return headers
}

func parseMethod(text string) (string, error) {
	method, err := oneOf("HTTP method", text, "get", "head", "post", "put", "patch", "delete", "options")
	return strings.ToUpper(method), err
}

// parseURL leaves the URL out of its error, since it may hold a password.
func parseURL(text string) (string, error) {
	u, err := url.Parse(text)
	isHTTP := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	if !isHTTP || u.Hostname() == "" || strings.ContainsFunc(text, unicode.IsSpace) {
		return "", fault.New("this is not an http or https URL").Try("write it whole and with no spaces, as in http://127.0.0.1:8080/path")
	}
	return text, nil
}
