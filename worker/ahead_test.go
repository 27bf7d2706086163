package worker_test

import (
	"context"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

// turnSlow runs quick jobs and then some that block, until the pool is full of those and
// holds nothing else. It returns how many claims have gone back unstarted.
func (f *fixture) turnSlow(options ...queue.Option) float64 {
	const quick, slow = 1000, 300
	concurrency, before := f.config.Queues[0].Concurrency, len(f.started())
	f.enqueueMany(quick, args{User: "quick"}, options...)
	f.enqueueMany(slow, args{User: "slow"}, options...)

	registry, release := prometheus.NewRegistry(), make(chan struct{})
	unblock := sync.OnceFunc(func() { close(release) })
	var blocked gauge
	f.config.Metrics = registry
	defer f.work(func(_ context.Context, job *queue.Job[args]) error {
		if job.Args.User == "slow" {
			blocked.add("", 1)
			<-release
			blocked.add("", -1)
		}
		return nil
	})()
	defer unblock()
	f.until("only the blocked jobs are active", func() bool {
		return blocked.peak() >= concurrency && f.rdb.LLen(f.Context(), "asynq:{q}:active").Val() == int64(concurrency)
	})
	returned := f.scrape(registry)["sluice_job_outcomes_total{returned,q}"]

	unblock()
	f.awaitDrained()
	starts := f.started()[before:]
	retries := where(starts, func(s start) bool { return s.attempt > 1 })
	if len(starts) != quick+slow || len(retries) > 0 || blocked.peak() != concurrency {
		f.Fatalf("%d starts, of which %d retries, and %d at once", len(starts), len(retries), blocked.peak())
	}
	return returned
}

func TestJobsClaimedAheadGoBackWhenHandlersTurnSlow(t *testing.T) {
	f := setUp(t, worker.Queue{Concurrency: 8})
	f.publish()
	// On a busy machine, no run may be brisk for a while.
	f.until("some were claimed ahead", func() bool { return f.turnSlow() > 0 })
}

func TestNothingIsClaimedAhead(t *testing.T) {
	for name, c := range map[string]struct {
		concurrency int
		options     []queue.Option
	}{"by a lone handler": {1, nil}, "among jobs that run at most once": {40, []queue.Option{queue.MaxRetry(0)}}} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, worker.Queue{Concurrency: c.concurrency})
			f.publish()
			if returned := f.turnSlow(c.options...); returned > 0 {
				t.Errorf("%v claims went back", returned)
			}
		})
	}
}

func TestAnOutageSendsBackTheJobsThatWereClaimedAhead(t *testing.T) {
	const concurrency = 4
	f := setUp(t, worker.Queue{Concurrency: concurrency})
	f.publish()
	f.enqueueMany(3000, args{User: "before"})
	f.enqueueMany(1000, args{User: "during"})
	f.work(func(_ context.Context, job *queue.Job[args]) error {
		if job.Args.User == "during" {
			return worker.Unavailable(errDown)
		}
		return nil
	})
	f.until("the outage has begun", func() bool { return len(ofUser(f.started(), "during")) > 0 })
	// Each step in flight may bring a pool's worth, and probes follow.
	f.never("many calls reached a provider that is down", func() bool { return len(ofUser(f.started(), "during")) > 10*concurrency })
}
