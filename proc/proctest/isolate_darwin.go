package proctest

import "errors"

// Isolate needs Linux's namespaces.
func Isolate() error { return errors.New("macOS has no PID namespaces") }
