package graceful

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
)

func BenchmarkTracker(b *testing.B) {
	jobs := newApp("bench").Tracker("jobs")
	b.ReportAllocs()
	for b.Loop() {
		jobs.Begin()
		jobs.End()
	}
}

// BenchmarkPool sets the pool beside a bare channel with the same workers and room, on tasks that do nothing.
func BenchmarkPool(b *testing.B) {
	task, ctx := func(context.Context) {}, context.Background()
	for _, workers := range []int{1, 8, 64} {
		b.Run(fmt.Sprintf("workers=%d/channel", workers), func(b *testing.B) {
			tasks := make(chan func(context.Context), defaultQueue)
			var all sync.WaitGroup
			for range workers {
				all.Go(func() {
					for task := range tasks {
						task(ctx)
					}
				})
			}
			for range b.N {
				tasks <- task
			}
			close(tasks)
			all.Wait()
		})
		b.Run(fmt.Sprintf("workers=%d/pool", workers), func(b *testing.B) {
			p := newApp("bench").Pool("workers", workers)
			b.ReportAllocs()
			for range b.N {
				_ = p.Submit(ctx, task)
			}
			p.refuse()
			<-p.pool.idle.Done()
		})
	}
}

func TestTrackingAllocatesNothing(t *testing.T) {
	jobs := newApp("test").Tracker("jobs")
	if n := testing.AllocsPerRun(100, func() { jobs.Begin(); jobs.End() }); n != 0 {
		t.Errorf("%v allocations for each task", n)
	}
}

func TestEveryWorkerIsWokenForTasksThatWaitForEachOther(t *testing.T) {
	const workers = 64
	p := newApp("test").Pool("workers", workers)
	for range 200 {
		var begun sync.WaitGroup
		begun.Add(workers)
		for range workers {
			if err := p.Submit(t.Context(), func(context.Context) { begun.Done(); begun.Wait() }); err != nil {
				t.Fatal(err)
			}
		}
		begun.Wait()
	}
	p.refuse()
	if <-p.pool.idle.Done(); p.counts().Completed != 200*workers {
		t.Errorf("got %+v", p.counts())
	}
}

func TestWorkThatRacesWithTheDrainIsRefusedOrFinished(t *testing.T) {
	for range 200 {
		r := newRig(t)
		p, jobs := r.Pool("workers", 3, Queue(2)), r.Tracker("jobs")
		var accepted, finished, atStop atomic.Int64
		r.OnStop("count", func(context.Context) error { atStop.Store(finished.Load()); return nil })
		finish := func(context.Context) {
			if finished.Add(1) == 50 {
				r.Stop()
			}
		}
		var callers sync.WaitGroup
		for range 3 {
			callers.Go(func() {
				for p.Submit(t.Context(), finish) == nil && accepted.Add(1) > 0 && jobs.Begin() {
					accepted.Add(1)
					finish(jobs.Context())
					jobs.End()
				}
			})
		}
		err := r.Wait()
		if callers.Wait(); err != nil || accepted.Load() != atStop.Load() {
			t.Fatalf("%d accepted, %d finished before the stop hook, error %v", accepted.Load(), atStop.Load(), err)
		}
	}
}
