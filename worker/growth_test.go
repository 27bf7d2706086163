package worker_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

func TestLargeJobsExpireAFewToAScript(t *testing.T) {
	const jobs = 12
	f := setUp(t, worker.Queue{})
	f.publish()
	f.must(f.client.Pause(t.Context(), kind.Queue))
	deadline := time.Now().Add(100 * time.Millisecond)
	f.enqueueMany(jobs, args{User: strings.Repeat("x", 200_000)}, queue.Deadline(deadline))
	f.until("the deadline has passed", func() bool { return time.Now().After(deadline) })

	// The worker's scripts take turns, so that each is seen by itself.
	rdb := redis.NewClient(&redis.Options{Addr: f.rdb.Options().Addr})
	t.Cleanup(func() { rdb.Close() })
	var most atomic.Int64
	turn := make(chan struct{}, 1)
	redistest.Intercept(rdb, func(send func() error) error {
		turn <- struct{}{}
		defer func() { <-turn }()
		before, err := f.archivedJobs(), send()
		most.Store(max(most.Load(), int64(f.archivedJobs()-before)))
		return err
	})
	stop := f.run(expect.Value(worker.New(rdb, f.config))(t))
	f.until("all have expired", func() bool { return f.archivedJobs() == jobs })
	if stop(); most.Load() > 3 {
		t.Errorf("one script archived %d jobs of 200 kB", most.Load())
	}
}

func TestAJobNamesItsBreakerHoweverManyAreOpen(t *testing.T) {
	const keys = queue.MaxListed + 20
	f := setUp(t, worker.Queue{Key: "user"})
	var ids []string
	for i := range keys {
		ids = append(ids, f.enqueue(args{User: fmt.Sprint(i)}))
	}
	stop := f.work(func(context.Context, *queue.Job[args]) error { return worker.Unavailable(errDown) })
	f.until("every key has been tried", func() bool {
		f.must(f.client.ResetBreaker(t.Context(), kind.Queue, queue.Target{}))
		return len(slices.DeleteFunc(f.breakers(), func(b store.BreakerState) bool { return b.Queue })) == keys
	})
	stop()
	f.must(f.client.ResetBreaker(t.Context(), kind.Queue, queue.Target{}))

	// The hold keeps the next worker from probing.
	f.must(f.client.SlowDown(t.Context(), kind.Queue, queue.Target{}, time.Hour))
	f.work(nil)
	for i, id := range ids {
		if info := expect.Value(f.client.Explain(t.Context(), kind.Queue, id))(t); info.Cause != queue.ByBreaker {
			t.Fatalf("key %d: %s", i, info.Reason)
		}
	}
}
