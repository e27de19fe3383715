package proctest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

var lastPort atomic.Int32

// Port returns a free TCP port that no other test of this run gets. It is below the range that clients draw from.
func Port(t testing.TB) int {
	t.Helper()
	mayStart(t)
	if Isolated() {
		return 20000 + int(lastPort.Add(1))
	}
	// The machine's own servers, and the tests of other packages, have ports too.
	first := 20000 + os.Getpid()%100*100
	for {
		port := first + int(lastPort.Add(1))
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		if !errors.Is(err, syscall.EADDRINUSE) {
			Must(t, err)
			listener.Close()
			return port
		}
	}
}

// Listens reports whether something accepts connections on a loopback port.
func Listens(port int) bool {
	conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// AwaitPort waits until something accepts connections on a loopback port.
func AwaitPort(t testing.TB, port int) {
	t.Helper()
	Eventually(t, fmt.Sprint("something listens on :", port), func() bool { return Listens(port) })
}

// Ports are a test's ports by name.
type Ports map[string]int

// Of returns the port of a name, which gets one when it is first asked for.
func (p Ports) Of(t testing.TB, name string) int {
	t.Helper()
	if p[name] == 0 {
		p[name] = Port(t)
	}
	return p[name]
}

// Fill puts its port in place of each <name> in a text.
func (p Ports) Fill(t testing.TB, text string) string {
	t.Helper()
	return regexp.MustCompile(`<[a-z0-9]+>`).ReplaceAllStringFunc(text, func(mark string) string {
		return strconv.Itoa(p.Of(t, strings.Trim(mark, "<>")))
	})
}
