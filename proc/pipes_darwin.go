package proc

// readPipes finds none: macOS shows another process's descriptors only through cgo.
func readPipes(int, int) Pipes { return Pipes{} }
