// Package remote runs the engine on other hosts, through the system's ssh. Each host plans its own targets and keeps
// their deadlines. The near end merges the plans and runs the one scheduler.
package remote

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc/fault"
)

// Options say where a fleet's hosts are and how to reach them.
type Options struct {
	// Hosts are the values of --host. Each may be a comma list.
	Hosts []string
	// SSH and Remote are shell commands, for this machine and for the others. Empty is the default.
	SSH, Remote string
	// File may be nil.
	File  *config.File
	Local orchestrate.Host
}

// Fleet is several hosts as one orchestrate.Host.
type Fleet struct {
	named []string
	file  *config.File
	local orchestrate.Host
	dial  func(ctx context.Context, host string, mayAsk bool) (*conn, error)
	ctx   context.Context
	stop  context.CancelCauseFunc
	lists lists

	mu    sync.Mutex
	links map[string]*link
	// silent is set once Connect has had its turn at the terminal.
	silent bool
}

// New checks the options. It connects to nothing.
func New(o Options) (*Fleet, error) {
	f := &Fleet{file: o.File, local: o.Local, links: map[string]*link{}}
	for _, list := range o.Hosts {
		for host := range strings.SplitSeq(list, ",") {
			host = strings.TrimSpace(host)
			if !slices.Contains(f.named, host) {
				f.named = append(f.named, host)
			}
		}
	}
	hosts := slices.Clone(f.named)
	for _, name := range f.stack() {
		hosts = append(hosts, o.File.Service(name).Hosts...)
	}
	for _, host := range hosts {
		if err := checkHost(host); err != nil {
			return nil, err
		}
	}
	f.dial = newSSH(o.SSH, o.Remote).dial
	f.ctx, f.stop = context.WithCancelCause(context.Background())
	return f, nil
}

// Connect opens the links that a selection needs, and lets ssh ask its questions on the terminal. After it, a link
// that is opened by another call fails if ssh has a question.
func (f *Fleet) Connect(ctx context.Context, selection orchestrate.Selection) error {
	s, err := f.divide(selection)
	if err != nil {
		return err
	}
	// A slip in one name of a list must not pass for a finished roll.
	for _, host := range f.named {
		if s.of[host] == nil {
			return fault.New("none of the selected services is on %s", host).Try("check the name against hosts in softstop.yaml, or leave it out")
		}
	}
	f.setSilent(false)
	defer f.setSilent(true)
	return together(s.hosts, func(i int) error {
		host, err := f.host(s.hosts[i])
		if l, far := host.(*link); far {
			return l.connected(ctx)
		}
		return err
	})
}

func (f *Fleet) setSilent(silent bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.silent = silent
}

// Close ends the links. A host finishes what it has begun.
func (f *Fleet) Close() {
	f.stop(errors.New("the link was closed"))
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.links {
		<-l.gone
	}
}

// redial is the least time between two tries of one host, which may ban a client that keeps failing.
const redial = 10 * time.Second

func (l *link) dueForRedial() bool { return l.ctx.Err() != nil && time.Since(l.made) >= redial }

// host does not wait for a new link to connect. Its calls do.
func (f *Fleet) host(name string) (orchestrate.Host, error) {
	if name == here {
		return f.local, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	old := f.links[name]
	if old != nil && !old.dueForRedial() {
		return old, nil
	}
	if err := cmp.Or(checkHost(name), context.Cause(f.ctx)); err != nil {
		return nil, err
	}
	mayAsk := !f.silent
	l := newLink(f.ctx, name, f.opening(name), func(ctx context.Context) (*conn, error) { return f.dial(ctx, name, mayAsk) })
	if old != nil {
		l.lost = context.Cause(old.ctx)
	}
	f.links[name] = l
	return l, nil
}

// opening is the first request of a link, which carries the file.
func (f *Fleet) opening(host string) request {
	open := request{Op: opOpen}
	if f.file != nil {
		open.Path, open.Source = f.file.Path, f.file.Source
		for _, service := range f.file.Services {
			if slices.Contains(f.hostsOf(service), host) {
				open.Here = append(open.Here, service.Name)
			}
		}
	}
	return open
}

func onHost(host, text string) string {
	if host == here {
		return text
	}
	return host + ": " + text
}

// together does something for every host at once. Its error names the hosts that failed, refusals before the rest.
func together(hosts []string, do func(i int) error) error {
	errs := make([]error, len(hosts))
	var all sync.WaitGroup
	for i := range hosts {
		all.Go(func() { errs[i] = do(i) })
	}
	all.Wait()
	refused := slices.ContainsFunc(errs, func(err error) bool { return err != nil && !fault.IsNoMatch(err) })
	var joined *fault.Error
	var texts []string
	for i, err := range errs {
		outranked := refused && fault.IsNoMatch(err)
		if err == nil || outranked {
			continue
		}
		joined = cmp.Or(joined, fault.Of(err))
		texts = append(texts, onHost(hosts[i], err.Error()))
	}
	if joined == nil {
		return nil
	}
	joined.Text = words.Few(texts, "; ")
	return joined
}

// question is put to one host, with its share of a selection.
type question[T any] func(name string, host orchestrate.Host, share orchestrate.Selection) (T, error)

// ask puts a question to each host about its share. With an error, the answers of the other hosts are there too.
func ask[T any](f *Fleet, selection orchestrate.Selection, put question[T]) ([]T, error) {
	s, err := f.divide(selection)
	if err != nil {
		return nil, err
	}
	answers := make([]T, len(s.hosts))
	return answers, together(s.hosts, func(i int) error {
		host, err := f.host(s.hosts[i])
		if err == nil {
			answers[i], err = put(s.hosts[i], host, *s.of[s.hosts[i]])
		}
		return err
	})
}

// Find is how an operator learns where something runs, so a selector has to match on only one of its hosts.
func (f *Fleet) Find(ctx context.Context, selection orchestrate.Selection, status bool) (rows []orchestrate.Row, err error) {
	selectors := []orchestrate.Selection{selection}
	if !status {
		selectors = f.singly(selection)
	}
	seen := map[orchestrate.Ref]bool{}
	for _, selector := range selectors {
		answers, err := ask(f, selector, func(_ string, host orchestrate.Host, share orchestrate.Selection) ([]orchestrate.Row, error) {
			return host.Find(ctx, share, status)
		})
		found := slices.Concat(answers...)
		matchesElsewhere := fault.IsNoMatch(err) && len(found) > 0
		if err != nil && !matchesElsewhere {
			return nil, err
		}
		for _, row := range found {
			if row.PID == 0 || !seen[row.Ref] {
				seen[row.Ref] = true
				rows = append(rows, row)
			}
		}
	}
	return rows, nil
}

// Measure leaves out a host that is lost, which List reports.
func (f *Fleet) Measure(ctx context.Context, refs []orchestrate.Ref, settings *orchestrate.Settings) ([]orchestrate.Figures, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	answers, err := ask(f, orchestrate.Selection{Refs: refs}, func(_ string, host orchestrate.Host, share orchestrate.Selection) ([]orchestrate.Figures, error) {
		if down(host) != nil {
			return nil, nil
		}
		return host.Measure(ctx, share.Refs, settings)
	})
	return slices.Concat(answers...), err
}

// askOwner puts a question to the host of ref.
func askOwner[T any](f *Fleet, ref orchestrate.Ref, question func(orchestrate.Host, orchestrate.Ref) (T, error)) (T, error) {
	selection := orchestrate.Selection{Refs: []orchestrate.Ref{ref}}
	answers, err := ask(f, selection, func(_ string, host orchestrate.Host, share orchestrate.Selection) (T, error) {
		return question(host, share.Refs[0])
	})
	return answers[0], err
}

// Details asks the host of ref.
func (f *Fleet) Details(ctx context.Context, ref orchestrate.Ref, settings orchestrate.Settings, inspect bool) (orchestrate.Details, error) {
	return askOwner(f, ref, func(host orchestrate.Host, ref orchestrate.Ref) (orchestrate.Details, error) {
		return host.Details(ctx, ref, settings, inspect)
	})
}

// Activity asks the host of ref.
func (f *Fleet) Activity(ctx context.Context, ref orchestrate.Ref) (orchestrate.Activity, error) {
	return askOwner(f, ref, func(host orchestrate.Host, ref orchestrate.Ref) (orchestrate.Activity, error) {
		return host.Activity(ctx, ref)
	})
}

// Log asks the host of ref.
func (f *Fleet) Log(ctx context.Context, ref orchestrate.Ref, query orchestrate.LogQuery) (orchestrate.Log, error) {
	return askOwner(f, ref, func(host orchestrate.Host, ref orchestrate.Ref) (orchestrate.Log, error) {
		return host.Log(ctx, ref, query)
	})
}

// Evidence asks the named host.
func (f *Fleet) Evidence(ctx context.Context, name, path string) (string, error) {
	return askOwner(f, orchestrate.Ref{Host: name}, func(host orchestrate.Host, _ orchestrate.Ref) (string, error) {
		return host.Evidence(ctx, here, path)
	})
}

// Prepare plans on every host, and gives a job only if none refuses.
func (f *Fleet) Prepare(ctx context.Context, q orchestrate.Request) (orchestrate.Job, error) {
	if q.Selection.Empty() {
		return nil, fault.New("nothing is selected").Try("give a name, a :port or a pattern, or pass --stack")
	}
	if q.Verb == event.VerbStart {
		needed, err := f.needs(ctx, q.Selection)
		if err != nil {
			return nil, err
		}
		q.Selection.Refs = slices.Concat(q.Selection.Refs, needed)
	}
	parts, err := ask(f, q.Selection, func(name string, host orchestrate.Host, share orchestrate.Selection) (*part, error) {
		q := q
		q.Selection = share
		job, err := host.Prepare(ctx, q)
		if err != nil {
			return nil, err
		}
		return &part{Job: job, host: name}, nil
	})
	if err == nil {
		job := merge(q, f.file, parts)
		f.warnOfDependants(ctx, job)
		return job, nil
	}
	closeAll(parts)
	if fault.IsNoMatch(err) && slices.ContainsFunc(parts, func(p *part) bool { return p != nil }) {
		err = fault.Of(err).Try("nothing was done on any host; pass --if-running to act on those where it matches")
	}
	return nil, err
}
