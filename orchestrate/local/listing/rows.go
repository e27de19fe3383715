package listing

import (
	"cmp"
	"maps"
	"slices"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/orchestrate/supervisor"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// composition is one making of the rows.
type composition struct {
	*List
	find.Namer
	// made has the row of each process that is shown, and order their PIDs.
	made  map[int]*orchestrate.Row
	order []int
}

// remembered saves the file's port selectors a walk of the host's descriptors at each change.
type remembered struct {
	proc.Backend
	holders map[proc.SocketID][]int
}

func (r remembered) Holders([]proc.SocketID, bool) map[proc.SocketID][]int { return r.holders }

// compose makes the rows from what has been read.
func (l *List) compose(selection orchestrate.Selection) ([]orchestrate.Row, error) {
	finder := find.New(remembered{l.sys, l.sockets.holders}, l.file, l.profiles)
	finder.Reuse(func(yield func(*proc.Process) bool) {
		for _, e := range l.processes {
			if !yield(e.Process) {
				return
			}
		}
	})
	shown, err := selected(finder, selection)
	if err != nil {
		return nil, err
	}
	c := composition{List: l, Namer: finder.Namer(), made: make(map[int]*orchestrate.Row, len(l.processes))}
	rows := make([]orchestrate.Row, 0, len(l.processes))
	for _, pid := range slices.Sorted(maps.Keys(l.processes)) {
		e := l.processes[pid]
		if e.row.PID != 0 && shown(e.Process) && !c.isLink(e.Process) {
			rows = append(rows, e.row)
			c.made[pid], c.order = &rows[len(rows)-1], append(c.order, pid)
			c.made[pid].Protected = finder.Protected(e.Process)
		}
	}
	c.markListeners()
	running := c.markServicesOfFile()
	c.markWorkers()
	c.nest()
	c.name()
	if l.file == nil {
		return rows, nil
	}
	for _, service := range l.file.Services {
		wanted := selection.Empty() || selection.Stack || slices.Contains(selection.Words, service.Name)
		if wanted && !running[service] {
			row := orchestrate.Row{Ref: orchestrate.Ref{Service: service.Name}, Name: service.Name, InFile: true}
			if err := c.Unknown(service); err != nil {
				row.Unknown = err.Error()
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// isLink reports whether a process is part of an ssh link of this softstop. All else that it starts has a session of
// its own.
func (c composition) isLink(p *proc.Process) bool {
	self := c.Own()[0]
	isYounger := !p.Stat().Started.Before(self.Stat().Started)
	return isYounger && p.Session() == self.Session() && slices.Contains(c.Ancestors(p), self)
}

func (c composition) markListeners() {
	byHolder := map[int][]proc.Socket{}
	for _, s := range c.sockets.listeners {
		for _, pid := range c.sockets.holders[s.ID] {
			byHolder[pid] = append(byHolder[pid], s)
		}
	}
	for pid, listeners := range byHolder {
		if row := c.made[pid]; row != nil {
			row.Ports = portsByUse(listeners, c.sockets.clients)
			hasPath := slices.ContainsFunc(listeners, func(s proc.Socket) bool { return s.Path != "" })
			row.Reports = hasPath && source.SocketOf(c.Get(pid)) != ""
		}
	}
}

func (c composition) markServicesOfFile() (running map[*config.Service]bool) {
	running = map[*config.Service]bool{}
	for pid, service := range c.Services() {
		running[service] = true
		if row := c.made[pid]; row != nil {
			row.Name, row.InFile = service.Name, true
		}
	}
	return running
}

// owner is the parent, if a process could be a part of that one's target.
func (c composition) owner(e *entry) *entry {
	parent := c.parent(e)
	if parent == nil || c.made[parent.PID] == nil || c.made[parent.PID].Protected != "" || parent.Kind().Hosts() {
		return nil
	}
	return parent
}

// owners lists the owner of a process, and its owner in turn.
func (c composition) owners(e *entry) (line []*entry) {
	// PIDs that are reused between two readings can make a loop.
	for up := c.owner(e); up != nil && !slices.Contains(line, up); up = c.owner(up) {
		line = append(line, up)
	}
	return line
}

// interactive are the clients that a person runs, and that lose nothing when their server goes.
var interactive = []string{
	"psql", "redis-cli", "valkey-cli", "mysql", "mariadb", "mongosh", "mongo", "ssh", "curl", "wget", "nc", "ncat", "telnet",
	"softstop", "systemctl", "journalctl", "docker", "podman", "kubectl", "supervisorctl",
}

// markWorkers finds the services that listen on nothing.
func (c composition) markWorkers() {
	for _, pid := range c.order {
		e := c.processes[pid]
		isClient := e.client && e.Kind() == proc.Ordinary && !slices.Contains(interactive, e.Name())
		if c.made[pid].Protected == "" && (e.known || isClient) {
			cmp.Or(c.made[c.MasterOf(e.Process).PID], c.made[pid]).Worker = true
		}
	}
	// A supervised script stands for itself only if it does not merely start a service.
	startsService := map[*entry]bool{}
	for _, pid := range c.order {
		if c.made[pid].IsService() {
			for _, up := range c.owners(c.processes[pid]) {
				startsService[up] = true
			}
		}
	}
	for _, pid := range c.order {
		if e := c.processes[pid]; !startsService[e] || !e.Kind().Wraps() {
			c.made[pid].Worker = c.made[pid].Worker || c.isSupervised(e)
		}
	}
}

func (c composition) isSupervised(e *entry) bool {
	if kind := e.Kind(); kind != proc.Ordinary && kind != proc.Script || c.made[e.PID].Protected != "" {
		return false
	}
	if slices.ContainsFunc(c.owners(e), func(up *entry) bool { return up.Kind() == proc.Script }) {
		return false
	}
	if e.supervised == nil {
		name, supervised := c.Supervisors.Of(e.Process)
		e.supervised = new(supervised && !supervisor.IsSystem(name))
	}
	return *e.supervised
}

// nest puts each process under the one whose target it is a part of.
func (c composition) nest() {
	for _, pid := range c.order {
		e := c.processes[pid]
		if owner := c.owner(e); owner != nil && !c.standsAlone(e, owner) {
			c.made[pid].Parent = owner.PID
		}
	}
	// A master that has handed its listeners to its workers, as haproxy's does, is shown with them.
	for _, pid := range c.order {
		row := c.made[pid]
		if master := c.made[row.Parent]; master != nil && len(master.Ports) == 0 {
			master.Ports = row.Ports
		}
	}
}

// standsAlone is true of a server under a wrapper or another program, and of a worker that is under no service.
func (c composition) standsAlone(e, owner *entry) bool {
	row := c.made[e.PID]
	switch {
	case row.InFile, row.Reports:
		return true
	case len(row.Ports) > 0:
		return owner.Kind().Wraps() || owner.Program() != e.Program()
	case row.Worker:
		return !slices.ContainsFunc(c.owners(e), func(up *entry) bool { return c.made[up.PID].IsService() })
	}
	return false
}

func (c composition) name() {
	var mains []*proc.Process
	for _, pid := range c.order {
		if row := c.made[pid]; row.IsService() && row.Parent == 0 && !row.InFile {
			mains = append(mains, c.Get(pid))
		}
	}
	for p, name := range c.Distinct(mains) {
		c.made[p.PID].Name = name
	}
}

// selected returns the test for the processes that a selection shows: its targets, with what runs under them.
func selected(finder *find.Finder, selection orchestrate.Selection) (func(*proc.Process) bool, error) {
	if selection.Empty() {
		if selection.User == "" {
			return func(*proc.Process) bool { return true }, nil
		}
		uid, err := proc.LookupUID(selection.User)
		return func(p *proc.Process) bool { return p.UID() == uid }, err
	}
	choices, err := finder.Survey(selection)
	if err != nil && !fault.IsNoMatch(err) {
		return nil, err
	}
	shown := map[int]bool{}
	for _, found := range finder.Targets(choices) {
		if found.Main != nil {
			for _, p := range finder.TreeOf(found.Main) {
				shown[p.PID] = true
			}
		}
	}
	return func(p *proc.Process) bool { return shown[p.PID] }, nil
}
