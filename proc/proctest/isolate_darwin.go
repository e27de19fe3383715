package proctest

import "errors"

// Isolate needs Linux's namespaces.
func Isolate() error { return errors.New("macOS has no PID namespaces") }

// Descends is never known here, since no test starts a process.
func Descends(int) bool { return false }

func share() error { return errors.New("macOS cannot end the orphans of a test") }
