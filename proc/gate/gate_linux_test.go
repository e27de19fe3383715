package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "hold" {
		port, _ := strconv.Atoi(os.Args[3])
		_, err := closeBy(os.Args[2], os.Getppid(), port)
		fmt.Println("held:", err)
		time.Sleep(time.Hour)
	}
	proctest.Main(m)
}

var means = []string{"rules", "filter", "stand-in"}

func closeBy(means string, pid, port int) (open func(), err error) {
	listeners, _ := proc.NewTable(proc.Default()).Listeners(proc.Port{Number: port})
	members := []*proc.Process{proc.Read(proc.Default(), pid)}
	if means == "rules" {
		return addRules(0, listeners)
	}
	return holdListener(socketsOf(members)(listeners[0].ID), listeners[0], false)
}

func listen(t *testing.T, means, host string) (net.Listener, int) {
	proctest.NeedNamespaces(t)
	var config net.ListenConfig
	config.SetMultipathTCP(means == "stand-in")
	port := proctest.Port(t)
	listener, err := config.Listen(context.Background(), "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	proctest.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, port
}

// connects begins a connection, which on the loopback is made or refused by the time that the call returns. It fails
// the test at a refusal.
func connects(t *testing.T, host string, port int) bool {
	t.Helper()
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(host, strconv.Itoa(port)), 200*time.Millisecond)
	if errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatal(err)
	}
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func TestAClientWaitsAtTheGateAndIsThenServed(t *testing.T) {
	for _, means := range means {
		// The wildcard is only on this test's own loopback.
		for listenOn, hosts := range map[string][]string{"127.0.0.1": {"127.0.0.1"}, "::1": {"::1"}, "": {"127.0.0.1", "::1"}} {
			t.Run(means+" "+listenOn, func(t *testing.T) {
				t.Parallel()
				_, port := listen(t, means, listenOn)
				open, err := closeBy(means, os.Getpid(), port)
				proctest.Must(t, err)
				waiting := make(chan bool)
				go func() {
					conn, err := net.Dial("tcp", net.JoinHostPort(hosts[0], strconv.Itoa(port)))
					if err == nil {
						conn.Close()
					}
					waiting <- err == nil
				}()
				for _, host := range hosts {
					proctest.Equal(t, "a client of "+host+" connects", connects(t, host, port), false)
				}
				open()
				proctest.Equal(t, "the client that waited connects", <-waiting, true)
			})
		}
	}
}

func TestNothingIsHeldOnceTheHolderIsKilled(t *testing.T) {
	for _, means := range means {
		t.Run(means, func(t *testing.T) {
			t.Parallel()
			_, port := listen(t, means, "127.0.0.1")
			self, _ := os.Executable()
			holder := proctest.Start(t, exec.Command(self, "hold", means, strconv.Itoa(port)))
			holder.Await(t, "held: <nil>")
			proctest.Equal(t, "a client connects", connects(t, "127.0.0.1", port), false)
			holder.Signal(t, syscall.SIGKILL)
			proctest.Eventually(t, "a client connects", func() bool { return connects(t, "127.0.0.1", port) })
		})
	}
}

func TestRulesOutlastTheListenerAndLetSoftstopAndOtherAddressesThrough(t *testing.T) {
	t.Parallel()
	listener, port := listen(t, "rules", "127.0.0.1")
	open, err := closeBy("rules", os.Getpid(), port)
	proctest.Must(t, err)
	defer open()
	other, err := net.Listen("tcp", "127.0.0.2:"+strconv.Itoa(port))
	proctest.Must(t, err)
	defer other.Close()
	proctest.Eventually(t, "a client of another address connects", func() bool { return connects(t, "127.0.0.2", port) })
	own, err := (&net.Dialer{Control: Pass, Timeout: proctest.Patience}).Dial("tcp", listener.Addr().String())
	proctest.Must(t, err)
	own.Close()
	listener.Close()
	proctest.Equal(t, "a client connects", connects(t, "127.0.0.1", port), false)
}

func TestAHeldConnectionGetsItsAnswerAndItsNextRequestWaits(t *testing.T) {
	t.Parallel()
	t.Run("filter", func(t *testing.T) { holdNext(t, holdData, 16<<20) })
	t.Run("by TTL", func(t *testing.T) { holdNext(t, remote.dropByTTL, 4<<10) })
}

func holdNext(t *testing.T, hold func(remote) (func(), error), answer int64) {
	listener, _ := listen(t, "stand-in", "127.0.0.1")
	if answer > 1<<20 && !mayFilter() {
		proctest.Missing(t, "the right to filter a TCP socket")
	}
	client, err := net.Dial("tcp", listener.Addr().String())
	proctest.Must(t, err)
	defer client.Close()
	server, err := listener.Accept()
	proctest.Must(t, err)
	defer server.Close()
	var stat unix.Stat_t
	raw, _ := server.(*net.TCPConn).SyscallConn()
	proctest.Must(t, raw.Control(func(fd uintptr) { proctest.Must(t, unix.Fstat(int(fd), &stat)) }))

	members, id := []*proc.Process{proc.Read(proc.Default(), os.Getpid())}, proc.SocketID(stat.Ino)
	letThrough, err := hold(socketsOf(members)(id))
	proctest.Must(t, err)
	go func() { _, _ = server.Write(make([]byte, answer)) }()
	_, err = io.CopyN(io.Discard, client, answer)
	proctest.Must(t, err)

	_, err = client.Write([]byte("next"))
	proctest.Must(t, err)
	_ = server.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	_, err = server.Read(make([]byte, 4))
	proctest.Equal(t, "the next request is held", errors.Is(err, os.ErrDeadlineExceeded), true)
	letThrough()
	_ = server.SetReadDeadline(time.Now().Add(proctest.Patience))
	_, err = io.ReadFull(server, make([]byte, 4))
	proctest.Must(t, err)
}
