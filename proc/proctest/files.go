package proctest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// WriteFile makes a file, and its folder if need be.
func WriteFile(t testing.TB, path, text string, mode fs.FileMode) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A fork by a parallel test while the file is open would make it busy for exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	Must(t, os.WriteFile(path, []byte(text), mode))
}

// ReadFile returns "" for a file that is not there yet.
func ReadFile(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// AwaitFile waits until a file holds a text.
func AwaitFile(t testing.TB, path, text string) {
	t.Helper()
	Eventually(t, path+" holds "+text, func() bool { return strings.Contains(ReadFile(path), text) })
}
