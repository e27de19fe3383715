package proc

import (
	"fmt"
	"iter"
	"os"
	"slices"
	"sync"
	"time"
)

// Table is one look at the system's processes. It reads only what it is asked about, and each thing once.
type Table struct {
	Backend
	// ManyPorts says that more than one port will be selected.
	ManyPorts bool

	began time.Time

	mu        sync.Mutex
	processes map[int]*Process

	all      func() ([]*Process, error)
	own      func() []*Process
	children func() func(int) []int
	tcp, udp func() ([]Socket, error)
	holders  map[SocketID][]int
	// treeSockets maps a *Process to its treeSockets.
	treeSockets sync.Map
}

// NewTable begins a look at the system.
func NewTable(sys Backend) *Table {
	t := &Table{Backend: sys, began: time.Now(), processes: map[int]*Process{}}
	t.all = sync.OnceValues(t.readAll)
	t.own = sync.OnceValue(func() []*Process {
		self := t.Get(os.Getpid())
		return append([]*Process{self}, t.Ancestors(self)...)
	})
	t.children = sync.OnceValue(sys.Children)
	t.tcp = sync.OnceValues(func() ([]Socket, error) { return sys.Sockets(0, TCPListeners) })
	t.udp = sync.OnceValues(func() ([]Socket, error) { return sys.Sockets(0, UDPListeners) })
	return t
}

// Reuse gives a new table earlier readings, to save a listing from reading them again. Such a table must pin nothing.
func (t *Table) Reuse(processes iter.Seq[*Process]) {
	for p := range processes {
		t.processes[p.PID] = p
	}
}

// Get returns the table's reading of a PID.
func (t *Table) Get(pid int) *Process {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.processes[pid]
	if p == nil {
		p = Read(t.Backend, pid)
		t.processes[pid] = p
	}
	return p
}

func (t *Table) readAll() ([]*Process, error) {
	pids, err := t.PIDs()
	if err != nil {
		return nil, fmt.Errorf("cannot list processes: %w", err)
	}
	all := make([]*Process, len(pids))
	for i, pid := range pids {
		all[i] = t.Get(pid)
	}
	return all, nil
}

// Scan returns the processes that pass a test, which it runs on all cores.
func (t *Table) Scan(test func(*Process) bool) ([]*Process, error) {
	all, err := t.all()
	passed := make([]*Process, len(all))
	InParallel(len(all), func(i int) {
		if test(all[i]) {
			passed[i] = all[i]
		}
	})
	return slices.DeleteFunc(passed, func(p *Process) bool { return p == nil }), err
}

// Ancestors lists the parent first.
func (t *Table) Ancestors(p *Process) (line []*Process) {
	for p.Stat().PPID > 0 {
		// PIDs that are reused between two reads can make a loop.
		p = t.Get(p.Stat().PPID)
		if slices.Contains(line, p) {
			break
		}
		line = append(line, p)
	}
	return line
}

// ChildrenOf lists the running children of a process.
func (t *Table) ChildrenOf(p *Process) (children []*Process) {
	for _, pid := range t.children()(p.PID) {
		if child := t.Get(pid); child.Running() && child.Stat().PPID == p.PID {
			children = append(children, child)
		}
	}
	return children
}

// WithDescendants lists a process and all that runs under it, parents first.
func (t *Table) WithDescendants(top *Process) []*Process {
	return t.descend(top, func(*Process) bool { return true })
}

// TreeOf is WithDescendants without what runs under init, a shell or a supervisor, which is other people's work.
func (t *Table) TreeOf(main *Process) []*Process {
	return t.descend(main, func(p *Process) bool { return p.PID != 1 && !p.Kind().Hosts() })
}

func (t *Table) descend(top *Process, into func(*Process) bool) []*Process {
	list := []*Process{top}
	for i := 0; i < len(list); i++ {
		if into(list[i]) {
			list = append(list, t.ChildrenOf(list[i])...)
		}
	}
	return list
}

// Youth is the age below which a start time alone does not tell a process from an earlier one with its PID.
const Youth = 2 * time.Second

// Pin fixes the identity of a process of this table. It returns ErrGone if that one has exited, and ErrChanged unless
// all that the table has read about the PID is certain to be about the process that is pinned.
func (t *Table) Pin(p *Process) (Handle, error) {
	started := p.Stat().Started
	handle, err := t.Backend.Pin(p.PID)
	if err != nil {
		return nil, err
	}
	// A process that is older than the table has had its PID throughout. Start times are too coarse to tell a young
	// one from its successor, so that is compared by its command line as well.
	now := p.Again()
	young := started.After(t.began.Add(-Youth))
	switch {
	case !now.Continues(p):
		err = ErrGone
	case young && !slices.Equal(p.Args(), now.Args()):
		err = ErrChanged
	default:
		return handle, nil
	}
	handle.Close()
	return nil, err
}

var shared struct {
	sync.Mutex
	table *Table
}

// WithFreshTable calls ask with a table that was begun after this call. Callers that come while one table is in use
// share the next, so that a hundred starts do not make a hundred scans.
func WithFreshTable(ask func(*Table)) {
	asked := time.Now()
	shared.Lock()
	defer shared.Unlock()
	if shared.table == nil || !shared.table.began.After(asked) {
		shared.table = NewTable(Default())
	}
	ask(shared.table)
}
