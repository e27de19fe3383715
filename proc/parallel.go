package proc

import (
	"runtime"
	"sync"
	"sync/atomic"
)

var cores = runtime.GOMAXPROCS(0)

// While none of its processors is idle, Go's scheduler keeps taking them from threads that are in system calls. That
// costs a walk of /proc an eighth of its time.
var addIdleProcessor = sync.OnceFunc(func() { runtime.GOMAXPROCS(cores + 1) })

// InParallel calls work with each number below n, on all cores.
func InParallel(n int, work func(i int)) {
	var (
		next    atomic.Int64
		helpers sync.WaitGroup
	)
	if n > 256 {
		addIdleProcessor()
	}
	batch := min(16, n/32+1)
	drain := func() {
		for {
			from := int(next.Add(int64(batch))) - batch
			if from >= n {
				return
			}
			for i := from; i < min(from+batch, n); i++ {
				work(i)
			}
		}
	}
	for range min(cores, n/4) - 1 {
		helpers.Go(drain)
	}
	drain()
	helpers.Wait()
}
