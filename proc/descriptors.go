package proc

import (
	"sync"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/fault"
)

// ErrDescriptors means that the limit on open files leaves no room.
var ErrDescriptors = fault.New("the limit on open files is too low for these processes").Try("raise it (ulimit -n), or stop fewer at a time")

// pinnable is the number that a pinned process's descriptor must stay below. Those above it are kept for reading
// /proc, where a failure would look like a process that has gone, and for apps' sockets and the history.
var pinnable = sync.OnceValue(func() int {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, 1<<30)) - 32 - 2*cores
})
