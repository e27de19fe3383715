package proc

import (
	"runtime"
	"sync"
	"sync/atomic"
)

var cores = runtime.GOMAXPROCS(0)

// InParallel calls work with each number below n, on all cores.
func InParallel(n int, work func(i int)) {
	var (
		next    atomic.Int64
		helpers sync.WaitGroup
	)
	batch := min(16, n/32+1)
	takeBatches := func() {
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
		helpers.Go(takeBatches)
	}
	takeBatches()
	helpers.Wait()
}
