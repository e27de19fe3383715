package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/procfs"
)

const (
	portPatience = 5 * time.Second
	// timeWaitPatience allows for Linux's 60 s in FIN_WAIT2, and then as long in TIME_WAIT.
	timeWaitPatience = 130 * time.Second
)

func (s Service) ports() []proc.Port {
	return slices.DeleteFunc(slices.Compact([]proc.Port{s.Selector.Port, s.Ready.Port}), func(port proc.Port) bool { return port.Number == 0 })
}

func (p prepared) portsFree(table *proc.Table) error {
	for _, port := range p.ports() {
		if table.Listens(port) {
			return errors.New("not started: " + taken(table, port))
		}
	}
	return nil
}

func taken(table *proc.Table, port proc.Port) string {
	by := "another process"
	if holders, _ := table.Select(proc.Selector{Port: port}); len(holders) > 0 {
		by = proc.List(holders)
	}
	return fmt.Sprintf("%s is held by %s", port, by)
}

// awaitTimeWait waits until the connections of a server that did not set SO_REUSEADDR have let go of its ports. It
// returns what it has waited for.
func (p prepared) awaitTimeWait(ctx context.Context) (waited []string) {
	ports := p.ports()
	if p.Old != nil {
		// Not the others, which the kernel picked and will pick anew.
		ports = append(ports, p.Old.SteadyPorts()...)
	}
	began := time.Now()
	for _, port := range ports {
		if port.UDP || !inTimeWait(port) {
			continue
		}
		if p.Say != nil {
			p.Say(fmt.Sprintf("%s cannot be bound until its old connections leave TIME_WAIT, in about a minute; a server that sets SO_REUSEADDR need not wait", port))
		}
		for inTimeWait(port) && time.Since(began) < timeWaitPatience {
			if !proc.Sleep(ctx, 250*time.Millisecond) {
				return nil
			}
		}
		waited = append(waited, fmt.Sprintf("it waited %s for %s to leave TIME_WAIT", time.Since(began).Round(time.Second), port))
	}
	return waited
}

// inTimeWait reports whether only closed connections keep a port from being bound.
func inTimeWait(port proc.Port) bool {
	if !refusesBind(unix.AF_INET, &unix.SockaddrInet4{Port: port.Number}) && !refusesBind(unix.AF_INET6, &unix.SockaddrInet6{Port: port.Number}) {
		return false
	}
	closed := false
	for _, ipv6 := range []bool{false, true} {
		rows, _ := procfs.InetSockets(0, false, ipv6)
		for _, row := range rows {
			if int(row.Local.Port()) != port.Number {
				continue
			}
			if row.Inode != 0 { // a process has it open
				return false
			}
			closed = true
		}
	}
	return closed
}

// refusesBind tries a port as the most accommodating server would. It never listens.
func refusesBind(family int, address unix.Sockaddr) bool {
	fd, err := newSocket(family)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
	return errors.Is(unix.Bind(fd, address), unix.EADDRINUSE)
}

func newSocket(family int) (int, error) {
	// Another start's fork must not get a copy, which would hold the port.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	return fd, err
}
