package traffic

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

// fixture is a server and its clients in this process, each moved one step at a time.
type fixture struct {
	t        testing.TB
	listener net.Listener
	server   Server
}

func listen(t testing.TB, network, address string) *fixture {
	listener, err := net.Listen(network, address)
	proctest.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	self := proc.Read(proc.Default(), os.Getpid())
	f := &fixture{t, listener, Server{Members: func() []*proc.Process { return []*proc.Process{self} }}}
	all, err := proc.Default().Sockets(0, proc.TCPListeners|proc.UnixSockets)
	proctest.Must(t, err)
	for _, s := range all {
		if name := listener.Addr().String(); s.Listening && (s.Path == name || s.Local.String() == name) {
			f.server.Listeners = append(f.server.Listeners, s)
		}
	}
	return f
}

func serve(t testing.TB) *fixture { return listen(t, "tcp", "127.0.0.1:0") }

func (f *fixture) watch() *Watcher {
	w := Watch(f.server)
	f.t.Cleanup(w.Close)
	w.Follow()
	f.look(w)
	return w
}

func (f *fixture) look(w *Watcher) View {
	view, err := w.Look()
	proctest.Must(f.t, err)
	return view
}

// await waits until the connections are of these kinds, in the order of the constants.
func (f *fixture) await(w *Watcher, want ...Kind) {
	f.t.Helper()
	proctest.Eventually(f.t, "the connections are of the right kinds", func() bool {
		var kinds []Kind
		for _, c := range f.look(w).Connections {
			kinds = append(kinds, c.Kind)
		}
		slices.Sort(kinds)
		return slices.Equal(kinds, want)
	})
}

type pair struct {
	t              testing.TB
	client, server net.Conn
}

func (f *fixture) dial() net.Conn {
	client, err := net.Dial(f.listener.Addr().Network(), f.listener.Addr().String())
	proctest.Must(f.t, err)
	f.t.Cleanup(func() { client.Close() })
	return client
}

func (f *fixture) connect() pair {
	client := f.dial()
	server, err := f.listener.Accept()
	proctest.Must(f.t, err)
	f.t.Cleanup(func() { server.Close() })
	return pair{f.t, client, server}
}

func (p pair) pass(from, to net.Conn, size int) pair {
	_, err := from.Write(make([]byte, size))
	proctest.Must(p.t, err)
	_, err = io.ReadFull(to, make([]byte, size))
	proctest.Must(p.t, err)
	return p
}

func (p pair) ask() pair    { return p.pass(p.client, p.server, 40) }
func (p pair) answer() pair { return p.pass(p.server, p.client, 90) }

// work stands for the time that a request takes, which is longer than the kernel delays an acknowledgement.
func (p pair) work() pair {
	time.Sleep(60 * time.Millisecond)
	return p
}

func TestWhoIsWaitingShowsAtTheFirstLook(t *testing.T) {
	for name, c := range map[string]struct {
		do   func(pair)
		want Kind
	}{
		"nothing said":                                 {func(pair) {}, Idle},
		"a request":                                    {func(p pair) { p.ask() }, Request},
		"a quick answer":                               {func(p pair) { p.ask().answer() }, Idle},
		"three quick answers":                          {func(p pair) { p.ask().answer().ask().answer().ask().answer() }, Idle},
		"a slow answer":                                {func(p pair) { p.ask().work().answer() }, Idle},
		"on the heels of a quick answer":               {func(p pair) { p.ask().answer().ask() }, Request},
		"on the heels of a slow answer":                {func(p pair) { p.ask().work().answer().ask() }, Request},
		"in two parts, on the heels of a quick answer": {func(p pair) { p.ask().answer().ask().ask() }, Request},
		"quick answers to requests in two parts":       {func(p pair) { p.ask().ask().answer().ask().ask().answer() }, Idle},
		"quick answers in two parts":                   {func(p pair) { p.ask().answer().answer().ask().answer().answer() }, Idle},
		"a quick answer after a slow one":              {func(p pair) { p.ask().work().answer().ask().answer() }, Idle},
		"100 Continue":                                 {func(p pair) { p.ask().pass(p.server, p.client, 25) }, Request},
		"a client that has left its answer":            {func(p pair) { p.ask().answer().client.Close() }, Idle},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
				f := listen(t, "tcp", address)
				c.do(f.connect())
				f.await(f.watch(), c.want)
			}
		})
	}
}

func TestAnyRunOfExchangesEndsAsItsLastStepSays(t *testing.T) {
	t.Parallel()
	f := serve(t)
	w := f.watch()
	// All runs wait out the kernel's timers together.
	var want []Kind
	steps := rapid.SliceOfN(rapid.Bool(), 1, 9)
	for seed := range 40 {
		p, kind := f.connect(), Idle
		for i, look := range steps.Example(seed) {
			if i%2 == 0 {
				p, kind = p.ask(), Request
			} else {
				p, kind = p.answer(), Idle
			}
			if look {
				f.look(w)
			}
		}
		want = append(want, kind)
	}
	slices.Sort(want)
	f.await(w, want...)
}

func TestTheAcceptQueueIsInFlightButAProbeIsNot(t *testing.T) {
	t.Parallel()
	f := serve(t)
	f.dial().Close()
	_, err := f.dial().Write([]byte("GET /"))
	proctest.Must(t, err)
	w := f.watch()
	f.await(w, Idle, Queued)
	proctest.Equal(t, "in flight at a glance", *Glance([]Server{f.server})[0], 1)
	f.listener.Close()
	proctest.Equal(t, "cut", w.Cut(t.Context(), time.Time{}), Cut{Queued: 1})
}

func TestADownloadIsInFlightUntilItsClientHasRoomForAllOfIt(t *testing.T) {
	t.Parallel()
	f := serve(t)
	p := f.connect().ask()
	const size = 32 << 20
	go func() { _, _ = p.server.Write(make([]byte, size)) }()
	w := f.watch()
	f.await(w, Download)
	_, err := io.CopyN(io.Discard, p.client, size)
	proctest.Must(t, err)
	f.await(w, Idle)
}

func TestOnlyClientsThatWereStillWaitingAreCut(t *testing.T) {
	t.Parallel()
	f := serve(t)
	idle, waiting, answeredLate := f.connect().ask().answer(), f.connect().ask(), f.connect().ask()
	gaveUp, second := f.connect().ask(), f.connect().ask().work().answer().ask()
	w := f.watch()
	f.await(w, Idle, Request, Request, Request, Request)
	unseen := f.connect().ask()
	answeredLate.answer()
	gaveUp.client.Close()
	for _, p := range []pair{idle, waiting, answeredLate, gaveUp, second, unseen} {
		p.server.Close()
	}
	unseen.client.Close()
	proctest.Eventually(t, "three requests count as cut", func() bool { return w.Cut(t.Context(), time.Time{}) == Cut{Requests: 2, Late: 1} })
	proctest.Equal(t, "cut since then", w.Cut(t.Context(), time.Now()), Cut{})
}

func TestARequestThatMeetsTheCloseOfAKeptConnectionIsNotCounted(t *testing.T) {
	t.Parallel()
	f := serve(t)
	idle, busy := f.connect().ask().work().answer(), f.connect().ask().work()
	w := f.watch()
	f.await(w, Idle, Request)
	for _, p := range []pair{idle, busy.answer().work()} {
		_, err := p.client.Write(make([]byte, 40))
		proctest.Must(t, err)
		p.work().server.Close()
	}
	proctest.Equal(t, "cut", w.Cut(t.Context(), time.Time{}), Cut{})
}

func TestAWebsocketsReplyToItsCloseIsNoRequest(t *testing.T) {
	t.Parallel()
	f := serve(t)
	p := f.connect()
	p.pass(p.client, p.server, 160).answer()
	w := f.watch()
	p.pass(p.server, p.client, 4).work()
	f.look(w)
	p.pass(p.client, p.server, 8).server.Close()
	proctest.Equal(t, "cut", w.Cut(t.Context(), time.Time{}), Cut{})
}

func TestConnectionsToAnotherAddressAreNotCounted(t *testing.T) {
	t.Parallel()
	f := serve(t)
	_, port, _ := net.SplitHostPort(f.listener.Addr().String())
	listen(t, "tcp", "127.0.0.2:"+port).connect().ask()
	f.connect().ask()
	f.await(f.watch(), Request)
}

func TestAServerIsInUseJustAfterEitherEndHasClosed(t *testing.T) {
	for _, clientFirst := range []bool{true, false} {
		f := listen(t, "tcp", "127.0.0.1:0")
		w := f.watch()
		proctest.Equal(t, "unused before its first client", w.Unused(f.look(w)), true)
		proctest.Eventually(t, "it is in use", func() bool {
			p := f.connect().ask().answer()
			if clientFirst {
				p.client.Close()
			}
			p.server.Close()
			p.client.Close()
			return !w.Unused(View{})
		})
	}
}

func TestAUnixSocketShowsOnlyItsConnectionsAndItsQueue(t *testing.T) {
	t.Parallel()
	f := listen(t, "unix", filepath.Join(proctest.Dir(t), "socket"))
	f.connect()
	f.dial()
	w := f.watch()
	f.await(w, Queued, Opaque)
	proctest.Equal(t, "it counts requests", f.look(w).Counted, false)
}

func BenchmarkALookAt10000Connections(b *testing.B) {
	f := serve(b)
	// Both ends in one process would take more descriptors than most systems allow.
	const clients = `import socket, sys, time
kept = [socket.create_connection(("127.0.0.1", int(sys.argv[1]))) for _ in range(10000)]
for s in kept: s.send(b"GET /")
time.sleep(3600)`
	cmd := exec.Command("sh", "-c", `ulimit -n 10100 && exec python3 -c "$0" "$1"`, clients, f.server.Listeners[0].Name()[1:])
	proctest.Must(b, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	for range 10000 {
		conn, err := f.listener.Accept()
		proctest.Must(b, err)
		defer conn.Close()
	}
	w := f.watch()
	for b.Loop() {
		f.look(w)
	}
}
