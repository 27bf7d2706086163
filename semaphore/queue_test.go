package semaphore_test

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/workertest"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/semaphore"
	"github.com/sluice/sluice/throttle"
	"github.com/sluice/sluice/worker"
)

func TestJobsAndDirectCallsShareLimits(t *testing.T) {
	t.Parallel()
	rdb, kind := redistest.New(t), queue.Kind[int]{Queue: "q", Type: "test"}
	w := expect.Value(worker.New(rdb, worker.Config{Logger: slog.New(slog.DiscardHandler), Queues: []worker.Queue{{
		Name: "q", Limits: []worker.Limit{{Name: "one", Slots: 1}, {Name: "hourly", Window: "3/h"}},
	}}}))(t)
	started, finish := make(chan int, 3), make(chan struct{})
	worker.Handle(w, kind, func(_ context.Context, job *queue.Job[int]) error {
		started <- job.Args
		<-finish
		return nil
	})
	ctx := t.Context()
	workertest.Start(t, w)
	defer close(finish)
	expect.Value(kind.EnqueueAll(ctx, queue.NewClient(rdb), slices.Values([]int{1, 2, 3})))(t)
	<-started

	// The step that settles the first job hands its slot to the waiter, not to the second.
	s, leases := open(t, rdb, semaphore.Limit{Use: one.Name, Lease: time.Hour}), make(chan *semaphore.Lease)
	go func() {
		lease, _ := s.Acquire(ctx)
		leases <- lease
	}()
	awaitLine(t, rdb, 1)
	finish <- struct{}{}
	lease := <-leases
	hourly := expect.Value(throttle.Config{Timeout: time.Minute}.New(rdb, throttle.Limit{Use: "q/hourly"}))(t)
	if d := expect.Value(hourly.Allow(ctx))(t); !d.Allowed || d.Remaining != 1 || len(started) > 0 {
		t.Errorf("beside one job, a direct call got %+v", d)
	}

	// The release wakes the queue. Its job takes the last permit.
	expect.NoError(t, lease.Release(ctx))
	if n, d := <-started, expect.Value(hourly.Allow(ctx))(t); n != 2 || d.Allowed {
		t.Errorf("job %d started, and a direct call got %+v", n, d)
	}
	if l, _, err := limit.Definition(ctx, rdb, "q/hourly"); err != nil || l.Per == nil {
		t.Errorf("the definition does not say what it is counted per: %+v, %v", l, err)
	}
}
