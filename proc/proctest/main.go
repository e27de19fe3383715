package proctest

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

// The test binary runs itself again, and stageVariable tells each run which one it is.
const (
	stageVariable   = "SOFTSTOP_TEST_ISOLATION"
	scratchVariable = "SOFTSTOP_TEST_SCRATCH"

	// stageRefused is set by hand, to test as on a system with no namespaces.
	stageRefused = "none"
	stageInit    = "init"
	stageInside  = "inside"
	// stageShared runs beside the machine's own processes, under a parent that ends what the tests leave.
	stageShared = "shared"
)

// Main is the TestMain of a package that starts processes.
func Main(m *testing.M) {
	if err := Isolate(); err != nil && stage() != stageShared {
		if underCI() && stage() != stageRefused {
			fmt.Println("under CI every test must run:", err)
			os.Exit(1)
		}
		fmt.Println("tests that start a process are skipped:", share())
	}
	if Isolated() || stage() == stageShared {
		os.Setenv("XDG_STATE_HOME", Scratch()+"/state")
	}
	// A build in a test must not download anything, and should say so at once.
	os.Setenv("GOPROXY", "off")
	os.Exit(m.Run())
}

func stage() string { return os.Getenv(stageVariable) }

// Isolated reports whether the tests have a process table, a loopback and a /tmp of their own.
func Isolated() bool { return stage() == stageInside }

// Scratch is a folder that every user may write, and that ends with the package's tests.
func Scratch() string {
	if stage() == stageShared {
		return os.Getenv(scratchVariable)
	}
	return "/tmp"
}

// NeedNamespaces skips a test that would not be harmless, or not be right, beside the machine's own processes.
func NeedNamespaces(t testing.TB) {
	t.Helper()
	if !Isolated() {
		t.Skip("needs namespaces")
	}
}

// anywhere holds the names of the tests that have called Anywhere.
var anywhere sync.Map

// Anywhere lets a test and its subtests start processes where there are no namespaces. By calling it the test promises
// to signal only its own descendants, by PID: never by name, port, pattern or file.
func Anywhere(t testing.TB) { anywhere.Store(t.Name(), true) }

// mayStart skips a test that is about to start a process, unless that is known to be harmless.
func mayStart(t testing.TB) {
	t.Helper()
	if stage() != stageShared || !promised(t.Name()) {
		NeedNamespaces(t)
	}
}

func promised(test string) bool {
	if _, found := anywhere.Load(test); found {
		return true
	}
	slash := strings.LastIndexByte(test, '/')
	return slash >= 0 && promised(test[:slash])
}
