// Package worker runs jobs as fast as their limits allow, and no faster.
//
// Describe the queues in a [Config], register a handler for each kind of job with
// [Handle], and call [Worker.Run]. Any number of processes may run the same queues.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/store"
)

// lastCall is how long cancelled handlers, and then Redis, get to wind up at shutdown.
const lastCall = 3 * time.Second

// A Worker runs the queues of a [Config], each with its own pool of handlers.
type Worker struct {
	rdb     redis.UniversalClient
	setup   *setup
	log     *slog.Logger
	server  *store.Server
	pools   []*pool
	ready   chan struct{}
	started atomic.Bool

	middleware []Middleware
	adapters   []Adapter
	mistakes   []error // in registering handlers
}

// New checks the config and returns a worker on a Redis connection that the caller owns.
func New(rdb redis.UniversalClient, cfg Config) (*Worker, error) {
	s, err := cfg.setUp()
	if err != nil {
		return nil, err
	}
	if _, cluster := rdb.(*redis.ClusterClient); cluster {
		if err := s.checkCluster(); err != nil {
			return nil, err
		}
	}
	m, err := newMetrics(s.Metrics, rdb, s.Queues)
	if err != nil {
		return nil, err
	}
	concurrency := map[string]int{}
	for _, q := range s.Queues {
		concurrency[q.Name] = q.Concurrency
	}
	w := &Worker{rdb: rdb, setup: s, log: s.Logger, server: store.NewServer(rdb, concurrency), ready: make(chan struct{})}
	for i := range s.Queues {
		w.pools = append(w.pools, newPool(w, i, m))
	}
	return w, nil
}

// checkCluster refuses limits that live in another hash slot than the queue.
func (s *setup) checkCluster() error {
	for i, q := range s.Queues {
		for _, r := range s.policies[i].Rules {
			if limit.Owner(r.Name) != q.Name {
				return fmt.Errorf("queue %q: use %q: on Redis Cluster a queue cannot share a limit atomically: "+
					"put the jobs in one queue and tell them apart by types and priority, or give each queue a part of the limit", q.Name, r.Name)
			}
		}
	}
	return nil
}

// Run starts jobs until ctx ends. It then lets running jobs finish for [Config.Grace],
// cancels the rest and puts them back, and returns nil. It returns an error at once if
// Redis cannot be used at the start; later it waits for Redis to come back.
// A worker runs once.
func (w *Worker) Run(ctx context.Context) error {
	if w.started.Swap(true) {
		return errors.New("this worker has already run: make a new one")
	}
	if err := errors.Join(w.mistakes...); err != nil {
		return err
	}
	schedulers, err := w.schedulers()
	if err != nil {
		return err
	}
	for _, p := range w.pools {
		w.server.SetHandlers(p.queue.Name(), p.concurrency*min(len(p.binders), 1))
	}
	if err := w.join(ctx, schedulers); err != nil {
		select {
		case <-ctx.Done(): // told to stop before it began, which is no failure
			return nil
		default:
			return err
		}
	}

	// Some loops end with ctx. Others serve the running jobs, and so outlive it.
	draining, drained := context.WithCancel(context.WithoutCancel(ctx))
	var taking, serving sync.WaitGroup
	watchers := newWatchers(w.rdb)
	var listeners []store.Listener
	for _, p := range w.pools {
		taking.Go(func() { p.keepHouse(ctx) })
		taking.Go(func() { p.finishPulls(ctx) })
		if p.open(ctx, w.middleware) {
			listeners = append(listeners, p)
			taking.Go(func() { p.takeIn(ctx) })
			taking.Go(func() { p.watchPending(ctx, watchers) })
			for range steppers {
				serving.Go(func() { p.step(draining) })
			}
		}
	}
	serving.Go(func() { store.Listen(draining, w.rdb, listeners) })
	for _, s := range schedulers {
		taking.Go(func() { s.run(ctx) })
	}
	serving.Go(func() { w.guardLeases(draining) })
	serving.Go(func() { w.showPresence(draining) })
	close(w.ready)

	<-ctx.Done()
	w.drain()
	drained()
	taking.Wait()
	serving.Wait()
	for _, adapter := range w.adapters {
		adapter.Close()
	}
	w.leave(context.WithoutCancel(ctx))
	return nil
}

// Ready is closed once [Worker.Run] has published its queues' policies, so that
// producers are held to them.
func (w *Worker) Ready() <-chan struct{} { return w.ready }

// Health returns nil while the worker is running and in touch with Redis.
func (w *Worker) Health() error {
	select {
	case <-w.ready:
	default:
		return errors.New("the worker has not started")
	}
	for _, p := range w.pools {
		if err := p.health(); err != nil {
			return fmt.Errorf("queue %q: %w", p.queue.Name(), err)
		}
	}
	return nil
}

// drain stops the pools in stages: no new jobs, then no more time.
func (w *Worker) drain() {
	for _, p := range w.pools {
		p.stop()
	}
	if w.awaitIdle(w.setup.Grace) {
		return
	}
	w.log.Warn("the grace period is over: cancelling the jobs that still run", "grace", w.setup.Grace)
	for _, p := range w.pools {
		p.cancelWhere(ErrShutdown, func(*run) bool { return true })
	}
	if !w.awaitIdle(lastCall) {
		w.log.Error("some jobs are not settled: another worker recovers them when their leases end", "lease", w.setup.Lease)
	}
}

func (w *Worker) awaitIdle(timeout time.Duration) bool {
	expired := time.After(timeout)
	for _, p := range w.pools {
		select {
		case <-p.idle:
		case <-expired:
			return false
		}
	}
	return true
}

// sleep waits for a time or a signal, and reports whether ctx goes on.
func sleep(ctx context.Context, d time.Duration, signal signal) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-signal:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// A signal remembers that it was raised until someone receives from it.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
