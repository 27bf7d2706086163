package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/running"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/queue"
)

// A run is one claimed job, from its claim until Redis has its outcome.
type run struct {
	store.Outcome
	pool    *pool
	id      string
	ctx     context.Context
	cancel  context.CancelCauseFunc
	handle  Handler
	release func() // of what an adapter has prepared
	result  atomic.Pointer[[]byte]
	pause   atomic.Int64 // a duration
	permits atomic.Pointer[permits]
	held    atomic.Bool // by a slow-down that came after its claim

	// On this host's clock: the job may start from startAt until startBy, and run until stopAt.
	startAt, startBy, stopAt time.Time
	waited                   time.Duration // for startAt, with a handler's place taken

	// Guarded by the pool's mutex.
	leasedAt time.Time // when the last call that renewed the lease was sent
	finished bool
}

// runOf returns the run that a handler's context belongs to, or nil.
func runOf(ctx context.Context) *run {
	r, _ := ctx.Value(running.ContextKey{}).(*run)
	return r
}

func (r *run) init(p *pool, c *store.Claim, b bounds, early time.Duration, sent time.Time) {
	r.Claim, r.pool, r.id, r.leasedAt = c, p, c.Task.Id, sent
	r.startAt = b.after(c.First.Add(-early))
	r.startBy = earlier(b.before(c.Last), p.leaseAlarm(sent))
	if !c.StartBy.IsZero() {
		r.startBy = earlier(r.startBy, b.before(c.StartBy))
	}
	timeout := store.Timeout(c.Task)
	r.stopAt = r.startAt.Add(timeout)
	if deadline := store.Deadline(c.Task); !deadline.IsZero() && (timeout == 0 || b.after(deadline).Before(r.stopAt)) {
		r.stopAt = b.after(deadline)
	}
	r.ctx, r.cancel = context.WithCancelCause(context.WithValue(p.base, running.ContextKey{}, r))
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// execute decodes the job, waits for its time, and calls the handler.
func (r *run) execute() {
	var started time.Time
	err := errors.New("the handler ended its goroutine without returning")
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
			r.pool.log.Error("handler panicked", "id", r.id, "type", r.Task.Type, "panic", value, "stack", string(debug.Stack()))
		}
		if !started.IsZero() {
			r.Took = time.Since(started)
			r.pool.metrics.ended(r.Took)
		}
		r.decide(!started.IsZero(), err)
		r.cancel(nil)
		if r.release != nil {
			r.release()
		}
		r.pool.finish(r)
	}()

	job, bindErr := r.bind()
	if bindErr != nil {
		err = bindErr
		return
	}
	ctx, release := context.WithDeadline(r.ctx, r.stopAt)
	defer release()
	if r.waited = max(time.Until(r.startAt), 0); r.waited > 0 {
		sleep(ctx, r.waited, nil)
	}
	// A start after its time could share a window with too many others.
	now := time.Now()
	if late := now.After(r.startBy); late || ctx.Err() != nil || r.held.Load() {
		if err = errNotStarted; late {
			r.pool.slack.late.Add(1)
		}
		return
	}
	r.pool.slack.onTime.Add(1)
	started = now
	r.noteStart()
	if err = r.pool.handle(r.traced(ctx), job); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("timed out after %s: %w", time.Since(started).Round(time.Millisecond), err)
	}
}

var (
	errNotStarted  = errors.New("the job missed its time to start")
	errUnknownType = errors.New("this worker has no handler for the type")
)

// bind finds the job's handler and decodes its arguments.
func (r *run) bind() (job *queue.Meta, err error) {
	task := r.Task
	if task.Type == "" {
		return nil, Permanent(errors.New("the stored job is not an asynq task: its bytes are kept as the payload"))
	}
	bind := r.pool.binders[task.Type]
	if bind == nil {
		bind = r.pool.binders[anyType]
	}
	if bind == nil {
		return nil, fmt.Errorf("%w %q", errUnknownType, task.Type)
	}
	job, r.handle, err = bind(r, queue.Meta{
		ID: task.Id, Queue: r.pool.queue.Name(), Type: task.Type, Key: r.Key, Token: r.Token(),
		Attempt: int(task.Retried) + 1, MaxRetry: r.Policy.MaxRetry(task), Payload: task.Payload, Headers: task.Headers,
	})
	if err != nil {
		return nil, Permanent(err)
	}
	return job, nil
}
