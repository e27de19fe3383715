package gate

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"softstop.example/softstop/proc"
)

// The keeper is this program run again, to remove the filters if softstop dies: the kernel would leave them. It is told
// of each on its standard input, whose end is its cue. Its name is not softstop's, so that what kills all of those by
// name spares it.
const keeperName = "gate-keeper"

// Every program that can attach a filter must be able to be its keeper, tests too.
func init() {
	if len(os.Args) == 1 && os.Args[0] == keeperName {
		keep(os.Stdin)
		os.Exit(0)
	}
}

func keep(orders io.Reader) {
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	places, changed := map[proc.SocketID][]place{}, map[proc.SocketID]change{}
	for lines := bufio.NewScanner(orders); lines.Scan(); {
		var id proc.SocketID
		var at place
		var changes change
		if _, err := fmt.Sscan(lines.Text(), &id, &changes, &at.pid, &at.fd); err == nil {
			places[id], changed[id] = append(places[id], at), changes
		} else { // a socket's ID alone takes it off the list
			delete(places, id)
		}
	}
	for id := range places {
		remote{id, places[id]}.restore(changed[id])
	}
}

// keeper runs while any filter is attached.
var keeper struct {
	sync.Mutex
	cmd     *exec.Cmd
	orders  io.Writer
	filters int
}

// remember tells the keeper of a socket that is about to be changed.
func remember(socket remote, changes change) (forget func(), err error) {
	keeper.Lock()
	defer keeper.Unlock()
	if keeper.cmd == nil {
		if err := startKeeper(); err != nil {
			return nil, fmt.Errorf("cannot start the process that would remove a filter: %w", err)
		}
	}
	for _, at := range socket.places {
		if _, err := fmt.Fprintln(keeper.orders, socket.id, changes, at.pid, at.fd); err != nil {
			return nil, fmt.Errorf("the process that would remove a filter has gone: %w", err)
		}
	}
	keeper.filters++
	return func() {
		keeper.Lock()
		defer keeper.Unlock()
		fmt.Fprintln(keeper.orders, socket.id)
		keeper.filters--
		if keeper.filters == 0 {
			_ = keeper.cmd.Process.Kill()
			_ = keeper.cmd.Wait()
			keeper.cmd = nil
		}
	}, nil
}

func startKeeper() error {
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{keeperName}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	orders, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		keeper.cmd, keeper.orders = cmd, orders
	}
	return err
}
