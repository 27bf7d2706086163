package sluicetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

// An Attempt is what became of a job in one run of its handler.
type Attempt struct {
	// Status is the job's afterwards. Its State is Completed, Archived, Retrying, Scheduled
	// after a snooze, Waiting after a slow-down, or Expired if its deadline had passed.
	// After a slow-down, Due is when the hold ends. A snooze that is over already reads as Waiting.
	queue.Status
	// Err is what the handler and its middleware returned. It is nil after a panic, or
	// if the payload did not decode: Status.Error tells of those.
	Err error

	job *runner
}

// Run runs a job's first attempt in a real worker, to which register adds handlers and
// middleware as the program does. No limit, delay or breaker holds the job.
//
// The job has a Redis to itself. So what its handler enqueues through e stays there, to be checked.
func Run[T any](e *Env, register func(*worker.Worker), kind queue.Kind[T], args T, options ...queue.Option) Attempt {
	e.t.Helper()
	ctx := context.Background()
	r := &runner{queue: kind.Queue}
	r.Env = start(e.t, unbound(e.config), func(w *worker.Worker) {
		w.Use(r.observe)
		register(w)
	})
	overview, err := r.Client.Overview(ctx, r.queue)
	check(e.t, err)
	if overview.Handlers == 0 {
		r.noHandler(kind.Type)
	}
	check(e.t, r.Client.Pause(ctx, r.queue))
	r.id, err = kind.Enqueue(ctx, r.Client, args, append(slices.Clip(options), queue.Retention(24*time.Hour))...)
	check(e.t, err)
	return r.attempt(ctx)
}

// Next runs the job again at once, whatever back-off, snooze or slow-down it waits for.
// It fails the test if the job has ended.
func (a Attempt) Next() Attempt {
	a.job.t.Helper()
	return a.job.attempt(context.Background())
}

// unbound turns each limit into one slot, which never keeps a lone job waiting. Limits keep
// their names and fields, so that a slow-down can name one and a job must have what they read.
func unbound(cfg worker.Config) worker.Config {
	slots := func(limits []worker.Limit) (loose []worker.Limit) {
		for i, l := range limits {
			if l.Use != "" {
				l.Share, l.Count = 0, ""
			} else {
				l = worker.Limit{Name: cmp.Or(l.Name, fmt.Sprint("unnamed-", i)), Slots: 1, Per: l.Per, Types: l.Types}
			}
			loose = append(loose, l)
		}
		return loose
	}
	cfg.Limits, cfg.Queues = slots(cfg.Limits), slices.Clone(cfg.Queues)
	for i := range cfg.Queues {
		q := &cfg.Queues[i]
		q.Limits, q.Ordered, q.Breaker = slots(q.Limits), false, worker.Breaker{Off: true}
	}
	return cfg
}

// A runner steps one job through its attempts. Its queue is paused between them.
type runner struct {
	*Env
	queue, id string
	returned  atomic.Pointer[error] // nil until this attempt's handler has returned
}

// observe is the outermost middleware.
func (r *runner) observe(next worker.Handler) worker.Handler {
	return func(ctx context.Context, job *queue.Meta) (err error) {
		defer func() {
			if pauseErr := r.Client.Pause(context.WithoutCancel(ctx), r.queue); pauseErr != nil {
				err = errors.Join(err, pauseErr)
			}
			r.returned.Store(&err)
		}()
		return next(ctx, job)
	}
}

func (r *runner) attempt(ctx context.Context) Attempt {
	r.t.Helper()
	r.hurry(ctx)
	retried := r.status(ctx).Retried
	r.returned.Store(nil)
	check(r.t, r.Client.Resume(ctx, r.queue))
	for ; ; time.Sleep(time.Millisecond) {
		before := r.returned.Load()
		a := Attempt{Status: r.status(ctx), job: r}
		after := r.returned.Load()
		if a.State == queue.Retrying && after == nil {
			r.noHandler(a.Type)
		}
		if settled := a.State.Ended() || (before != nil && a.State != queue.Active); !settled {
			continue
		}
		if after != nil {
			a.Err = *after
		}
		if a.State == queue.Waiting && a.Retried > retried {
			a.State = queue.Retrying // a short back-off is over already
		} else if a.State == queue.Waiting {
			for _, hold := range r.holds(ctx) {
				a.Due = hold.Until
			}
		}
		return a
	}
}

// hurry ends whatever the job waits for, other than the pause.
func (r *runner) hurry(ctx context.Context) {
	r.t.Helper()
	switch state := r.status(ctx).State; {
	case state.Ended() && r.returned.Load() != nil:
		r.t.Fatalf("sluicetest: the job is %s, so it has no next attempt", state)
	case state == queue.Scheduled || state == queue.Retrying:
		err := asynq.NewInspectorFromRedisClient(r.Redis).RunTask(r.queue, r.id)
		if r.status(ctx).State == state { // or it fell due meanwhile, and an error means nothing
			check(r.t, err)
		}
	}
	for _, hold := range r.holds(ctx) {
		check(r.t, r.Client.ClearSlowDown(ctx, r.queue, hold.Target))
	}
}

func (r *runner) status(ctx context.Context) queue.Status {
	r.t.Helper()
	status, err := r.Client.Status(ctx, r.queue, r.id)
	if errors.Is(err, queue.ErrNotFound) { // only worker.Discard overrules the retention
		return queue.Status{ID: r.id, Queue: r.queue, State: queue.Completed}
	}
	check(r.t, err)
	return status
}

func (r *runner) holds(ctx context.Context) []queue.Adjustment {
	r.t.Helper()
	overview, err := r.Client.Overview(ctx, r.queue)
	check(r.t, err)
	return overview.Holds
}

func (r *runner) noHandler(jobType string) {
	r.t.Helper()
	r.t.Fatalf("sluicetest: queue %q has no handler for type %q: add one in the register function", r.queue, jobType)
}
