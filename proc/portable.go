package proc

import (
	"hash/fnv"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	psnet "github.com/shirou/gopsutil/v3/net"
	"github.com/shirou/gopsutil/v3/process"
)

type portable struct{ parents parentIndex }

// Portable returns the back end for macOS and for kernels without pidfds. It knows a process by its PID and start
// time, which it checks just before each signal, and it polls for exits.
func Portable() Backend { return &portable{} }

// Without the cache, each reading of a process reads the boot time again.
var cacheBootTime = sync.OnceFunc(func() { process.EnableBootTimeCache(true) })

// details avoids process.NewProcess, which leaves a descriptor to the collector.
func details(pid int) *process.Process {
	cacheBootTime()
	return &process.Process{Pid: int32(pid)}
}

func (*portable) PIDs() ([]int, error) {
	found, err := process.Pids()
	pids := make([]int, len(found))
	for i, pid := range found {
		pids[i] = int(pid)
	}
	return pids, err
}

func (*portable) Stat(pid int) (Stat, error) {
	p := details(pid)
	started, err := startTime(pid)
	if err != nil {
		return Stat{}, err
	}
	ppid, err := p.Ppid()
	if err != nil {
		return Stat{}, err
	}
	name, _ := p.Name()
	state, _ := p.Status()
	threads, _ := p.NumThreads()
	terminal, _ := p.Terminal()
	command, _ := p.Cmdline()
	zombie := slices.Contains(state, process.Zombie) && threads <= 1
	const kthreadd = 2
	isKthreadd := pid == kthreadd && ppid == 0
	return Stat{
		Comm:      name,
		PPID:      int(ppid),
		Started:   started,
		Kernel:    (isKthreadd || ppid == kthreadd) && command == "" && !zombie,
		Suspended: slices.Contains(state, process.Stop),
		Zombie:    zombie,
		Terminal:  terminal != "",
	}, nil
}

func (*portable) Args(pid int) []string {
	args, _ := details(pid).CmdlineSlice()
	for len(args) > 0 && args[len(args)-1] == "" {
		args = args[:len(args)-1]
	}
	return args
}

func (*portable) Exe(pid int) string {
	exe, _ := details(pid).Exe()
	return exe
}

func (*portable) Env(pid int) []string {
	env, _ := details(pid).Environ()
	return env
}

func (p *portable) Children() func(int) []int { return p.parents.scan(p) }

// parentIndex lists children by reading every process. Callers that ask together share one scan.
type parentIndex struct {
	mu       sync.Mutex
	began    time.Time
	children map[int][]int
}

func (x *parentIndex) scan(sys Backend) func(int) []int {
	asked := time.Now()
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.began.After(asked) {
		x.began, x.children = time.Now(), map[int][]int{}
		pids, _ := sys.PIDs()
		for _, pid := range pids {
			if ppid, err := details(pid).Ppid(); err == nil {
				x.children[int(ppid)] = append(x.children[int(ppid)], pid)
			}
		}
	}
	children := x.children
	return func(pid int) []int { return children[pid] }
}

func (p *portable) Pin(pid int) (Handle, error) { return stamp(p, pid) }

func fromConnection(c psnet.ConnectionStat) (Socket, bool) {
	address := func(a psnet.Addr) netip.AddrPort {
		ip, _ := netip.ParseAddr(a.IP)
		return netip.AddrPortFrom(ip.Unmap(), uint16(a.Port))
	}
	s := Socket{UDP: c.Type == syscall.SOCK_DGRAM, Local: address(c.Laddr), Remote: address(c.Raddr)}
	takesDatagrams := s.UDP && c.Raddr.Port == 0
	s.Listening = c.Status == "LISTEN" || takesDatagrams
	// gopsutil gives no inode, so the addresses name the socket.
	id := fnv.New64a()
	id.Write([]byte(s.Port().String() + s.Local.String() + s.Remote.String()))
	s.ID = SocketID(id.Sum64())
	return s, s.Listening || c.Status == "ESTABLISHED" || c.Status == "CLOSE_WAIT"
}

func (*portable) Sockets(_ int, which SocketSet) (sockets []Socket, err error) {
	all, err := psnet.ConnectionsWithoutUids("inet")
	for _, c := range all {
		if s, ok := fromConnection(c); ok && which&s.set() != 0 {
			sockets = append(sockets, s)
		}
	}
	return sockets, err
}

func (*portable) ListsUnixSockets() bool { return false }

func (*portable) SocketsOf(pid int) (ids []SocketID, err error) {
	all, err := psnet.ConnectionsPid("inet", int32(pid))
	for _, c := range all {
		if s, ok := fromConnection(c); ok {
			ids = append(ids, s.ID)
		}
	}
	return ids, err
}

func (*portable) Holders(sockets []SocketID, _ bool) map[SocketID][]int {
	holders := map[SocketID][]int{}
	all, _ := psnet.Connections("inet")
	for _, c := range all {
		if s, _ := fromConnection(c); c.Pid > 0 && slices.Contains(sockets, s.ID) {
			holders[s.ID] = append(holders[s.ID], int(c.Pid))
		}
	}
	return holders
}
