package action

// unblocked leaves the signal mask as it is: Go has no call for it on macOS.
func unblocked(start func() error) error { return start() }
