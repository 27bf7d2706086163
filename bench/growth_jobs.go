package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/bench/internal/rig"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

// firstTime answers a job's first attempt with err.
func firstTime(err error) worker.Handler {
	return func(_ context.Context, job *queue.Meta) error {
		if job.Attempt == 1 {
			return err
		}
		return nil
	}
}

// growthJobs takes a backlog of each kind of job through a queue of its own.
func growthJobs(s *stage) {
	soon := func(int) []queue.Option { return []queue.Option{queue.Deadline(time.Now().Add(20 * time.Millisecond))} }
	kinds := []struct {
		name    string
		queue   worker.Queue
		options func(i int) []queue.Option
		handle  worker.Handler
	}{
		{name: "chosen ids", options: func(i int) []queue.Option { return []queue.Option{queue.ID(fmt.Sprint("order-", i))} }},
		{name: "unique", options: all(queue.Unique(time.Hour))},
		{name: "delayed", options: func(i int) []queue.Option {
			return []queue.Option{queue.Delay(time.Duration(1+i%20) * time.Millisecond)}
		}},
		{name: "2,001 priorities", options: func(i int) []queue.Option { return []queue.Option{queue.Priority(i*37%2001 - 1000)} }},
		{name: "past their deadline", options: soon},
		{name: "ordered", queue: worker.Queue{Ordered: true}},
		{name: "under capacities", queue: worker.Queue{Capacity: s.n, KeyCapacity: s.n}},
		{
			name: "retried once", handle: firstTime(errors.New("the gateway answered 502")),
			queue: worker.Queue{Retry: worker.Retry{Base: time.Millisecond}, Breaker: worker.Breaker{Off: true}},
		},
		{name: "with progress and a result", handle: func(ctx context.Context, job *queue.Meta) error {
			return errors.Join(worker.SetProgress(ctx, queue.Progress{Done: 1, Total: 2}), worker.SetResult(ctx, job.Payload))
		}},
	}
	var cfg worker.Config
	for i, kind := range kinds {
		kind.queue.Name, kind.queue.Key = fmt.Sprint("q", i), "tenant"
		cfg.Queues = append(cfg.Queues, kind.queue)
	}
	s.Check(s.serve(cfg, succeed)()) // publishes the policies

	s.Check(errors.Join(buildCommands(), s.add("q0", "send", s.n, nil)))
	s.each("worker release", s.n, func() error { return s.shell("worker release -q q0") })
	s.each("take a released queue back, and drain it", s.n, func() error { s.serve(queues(cfg.Queues[0]), succeed); return s.drained("q0") })
	s.Check(s.stopAll())

	for i, kind := range kinds {
		q := cfg.Queues[i]
		if kind.handle == nil {
			kind.handle = succeed
		}
		s.each(kind.name+": enqueue", s.n, func() error { return s.add(q.Name, "send", s.n, kind.options) })
		s.Sleep(25 * time.Millisecond) // for the delays and deadlines
		s.each(kind.name+": drain", s.n, func() error { s.serve(queues(q), kind.handle); return s.drained(q.Name) })
	}
}

// growthRunning has all of its jobs run at once.
func growthRunning(s *stage) {
	q := worker.Queue{Name: "exports", Key: "tenant", Concurrency: s.n, Limits: []worker.Limit{{Name: "all", Slots: s.n}}}
	var started atomic.Int64
	hang := func(ctx context.Context, _ *queue.Meta) error { started.Add(1); <-ctx.Done(); return ctx.Err() }
	allStarted := func() error { return s.until(func() bool { return started.CompareAndSwap(int64(s.n), 0) }) }
	s.Check(s.serve(queues(q), succeed)())
	s.Check(s.add(q.Name, "export", s.n, func(i int) []queue.Option { return []queue.Option{queue.ID(fmt.Sprint(i))} }))
	var stop func() error
	s.each("start", s.n, func() error { stop = s.serve(queues(q), hang); return allStarted() })
	s.each("put back at shutdown", s.n, stop)

	// A worker that has lost its connections is as good as dead.
	rdb, lease := s.Client(), rig.Size(s.Trial, 3*time.Second, 500*time.Millisecond)
	s.work(rdb, worker.Config{Lease: lease, Queues: []worker.Queue{q}}, hang)
	s.Check(s.until(func() bool { return started.Load() >= int64(s.n) }))
	s.idle("renew leases", s.n)
	s.Check(rdb.Close())
	s.Sleep(lease)
	s.Check(s.client.Pause(s.Ctx, q.Name))
	gates := make([]chan struct{}, s.n)
	for i := range gates {
		gates[i] = make(chan struct{})
	}
	started.Store(0)
	s.each("recover after a crash", s.n, func() error {
		s.serve(queues(q), func(_ context.Context, job *queue.Meta) error {
			i, err := strconv.Atoi(job.ID)
			started.Add(1)
			<-gates[i]
			return err
		})
		return s.holds(q.Name, 0, "lease")
	})
	s.Check(errors.Join(s.client.Resume(s.Ctx, q.Name), allStarted()))

	awaited := make(chan error, 1)
	go func() {
		awaited <- rig.Together(s.n/2, s.n, func(i int) error { return errOf(s.client.Await(s.Ctx, q.Name, strconv.Itoa(i))) })
	}()
	s.idle("Await", s.n/2)
	end := func(gates []chan struct{}) {
		for _, i := range rand.Perm(len(gates)) {
			close(gates[i])
		}
	}
	s.each("end the awaited half", s.n/2, func() error { end(gates[:s.n/2]); return <-awaited })
	s.each("end the other half", s.n/2, func() error { end(gates[s.n/2:]); return s.drained(q.Name) })
}

// growthPayloads has the same few jobs at any size.
func growthPayloads(s *stage) {
	jobs, q := rig.Size(s.Trial, 300, 3), worker.Queue{Name: "mail", Key: "tenant"}
	c, ctx, kB := s.client, s.Ctx, jobs*s.n
	add := func(options ...queue.Option) error {
		payload := fmt.Appendf(nil, `{"body":"%s","tenant":"t1"}`, strings.Repeat("x", 1000*s.n))
		return errOf(queue.Kind[[]byte]{Queue: q.Name, Type: "send"}.EnqueueAll(ctx, c, slices.Values(slices.Repeat([][]byte{payload}, jobs)), options...))
	}
	s.Check(s.serve(queues(q), succeed)())
	s.each("enqueue, by kB", kB, func() error { return add() })
	s.call("Overview", func(int) error { return errOf(c.Overview(ctx, q.Name)) })
	s.each("List, by kB", kB, func() error { return s.pageThrough(q.Name, queue.Filter{}) })
	s.each("CancelAll, by kB", kB, func() error { return errOf(c.CancelAll(ctx, q.Name, queue.Bulk{All: true})) })
	s.each("RetryAll, by kB", kB, func() error {
		return errOf(c.RetryAll(ctx, q.Name, queue.Bulk{Filter: queue.Filter{State: queue.Cancelled}}))
	})
	s.each("drain, by kB", kB, func() error { s.serve(queues(q), succeed); return s.drained(q.Name) })

	s.Check(errors.Join(s.stopAll(), c.Pause(ctx, q.Name)))
	deadline := time.Now().Add(rig.Size(s.Trial, time.Second, 10*time.Millisecond))
	s.Check(add(queue.Deadline(deadline)))
	s.Check(s.until(func() bool { return time.Now().After(deadline) }))
	s.each("expire while paused, from a worker's start, by kB", kB, func() error { s.serve(queues(q), succeed); return s.holds(q.Name, jobs, "archived") })
	s.each("DeleteAll, by kB", kB, func() error { return errOf(c.DeleteAll(ctx, q.Name, queue.Bulk{All: true})) })
}

func init() {
	registerGrowth("jobs", 500, "jobs", "A backlog of each kind of job is enqueued on uneven tenants, and then a worker starts and drains it.", growthJobs)
	registerGrowth("running", 100, "running jobs", "One worker runs all of the jobs at once. It stops, the next one dies, "+
		"a third recovers them, and they end in no order while callers await half of them.", growthRunning)
	registerGrowth("payloads", 10, "kB", "300 jobs have payloads of that size, with the key at the end.", growthPayloads)
}
