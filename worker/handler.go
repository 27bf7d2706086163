package worker

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/queue"
)

// A Handler runs a job. It returns nil for success, and a plain error for a retry. [Permanent],
// [Discard] and [Snooze] make errors that decide otherwise for this job; [SlowDown], [QuotaSpent]
// and [Unavailable] make ones that hold other jobs too. A handler must return soon after
// ctx ends: until it does, the job keeps its slots.
type Handler func(ctx context.Context, job *queue.Meta) error

// A Middleware wraps every handler. It runs at the job's granted time, so any wait
// in it moves the job away from that.
type Middleware func(next Handler) Handler

// A binder decodes a job ahead of its start, and returns it with the handler to call.
type binder func(r *run, meta queue.Meta) (*queue.Meta, Handler, error)

// Handle registers the handler for a kind of job. A payload that does not decode as T
// is archived with the reason. Call it before [Worker.Run].
func Handle[T any](w *Worker, kind queue.Kind[T], handle func(ctx context.Context, job *queue.Job[T]) error) {
	if kind.Type == anyType {
		w.mistakes = append(w.mistakes, fmt.Errorf("a kind on queue %q has no Type: give it one", kind.Queue))
	}
	w.register(kind.Queue, kind.Type, func(_ *run, meta queue.Meta) (_ *queue.Meta, _ Handler, err error) {
		job := &queue.Job[T]{Meta: meta}
		job.Args, err = kind.Decode(meta.Payload)
		return &job.Meta, func(ctx context.Context, _ *queue.Meta) error { return handle(ctx, job) }, err
	})
}

// HandleQueue registers the handler for every job of a queue whose type has none of
// its own. Call it before [Worker.Run].
func (w *Worker) HandleQueue(name string, handle Handler) {
	w.register(name, anyType, func(_ *run, meta queue.Meta) (*queue.Meta, Handler, error) { return &meta, handle, nil })
}

// Use adds middleware. The first added is the outermost. Call it before [Worker.Run].
func (w *Worker) Use(middleware ...Middleware) {
	w.mustNotRun()
	w.middleware = append(w.middleware, middleware...)
}

const anyType = ""

func (w *Worker) register(name, jobType string, bind binder) {
	w.mustNotRun()
	for _, p := range w.pools {
		if p.queue.Name() != name {
			continue
		}
		if p.binders[jobType] != nil {
			w.mistakes = append(w.mistakes, fmt.Errorf("queue %q has two handlers for type %q: register one", name, jobType))
		}
		p.binders[jobType] = bind
		return
	}
	w.mistakes = append(w.mistakes, fmt.Errorf("a handler is registered for queue %q, which the config lacks: add it to queues", name))
}

func (w *Worker) mustNotRun() {
	if w.started.Load() {
		panic("worker: register handlers and middleware before Run")
	}
}

// chain wraps the middleware, once, around a call to each run's own handler.
func chain(middleware []Middleware) Handler {
	next := func(ctx context.Context, job *queue.Meta) error { return runOf(ctx).handle(ctx, job) }
	for _, wrap := range slices.Backward(middleware) {
		next = wrap(next)
	}
	return next
}
