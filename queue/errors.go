package queue

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/store"
)

// Errors that say why a job was refused. After one of them, nothing was enqueued.
var (
	// ErrFull means that the queue, or the job's key in it, is at capacity.
	ErrFull = errors.New("at capacity")
	// ErrDuplicate means that the id is known, or that a unique job is already there.
	ErrDuplicate = errors.New("duplicate job")
	// ErrTooLarge means that the payload or the headers are over their bound.
	ErrTooLarge = errors.New("job is too large")
	// ErrInvalid means that the job or an option is wrong, or does not fit the queue's limits.
	ErrInvalid = errors.New("invalid job")
)

// ErrNotFound means that no job has the id. A job that completes is forgotten at
// once, unless it has a [Retention], a result or an [ID] of your own.
var ErrNotFound = errors.New("no such job")

// ErrEnded means that a job cannot be cancelled, because it has already ended.
var ErrEnded = errors.New("the job has ended")

// Errors of the calls that operate a queue. After one of them, nothing was changed.
var (
	// ErrNoQueue means that no producer or worker has used a queue of that name.
	ErrNoQueue = errors.New("no such queue")
	// ErrBadRequest means that an argument is wrong. The text names it and the remedy.
	ErrBadRequest = errors.New("bad request")
)

func notFound(queue, id string) error {
	return fmt.Errorf("%w: queue %q does not know the id %q", ErrNotFound, queue, id)
}

func badRequest(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBadRequest, fmt.Sprintf(format, args...))
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

func require(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return invalid(format, args...)
}

// refusal turns a verdict into an error, or nil if the job was added.
func refusal(verdict store.Verdict, queue string, p *store.Policy, task *store.Task) error {
	switch verdict {
	case store.Added:
		return nil
	case store.IDKnown:
		return fmt.Errorf("%w: queue %q already knows the id %q", ErrDuplicate, queue, task.Id)
	case store.NotUnique:
		return fmt.Errorf("%w: queue %q has an unfinished %q job like it", ErrDuplicate, queue, task.Type)
	case store.Full:
		return fmt.Errorf("queue %q is %w (%d waiting): try again later, or raise capacity", queue, ErrFull, p.Capacity)
	case store.KeyFull:
		return fmt.Errorf("this %s is %w in queue %q (%d unfinished): try again later, or raise key_capacity",
			p.Key, ErrFull, queue, p.KeyCapacity)
	}
	return fmt.Errorf("queue %q answered with the unknown verdict %q", queue, verdict)
}

// redisError adds the queue and, where there is one, the remedy.
func redisError(queue string, err error) error {
	if strings.Contains(err.Error(), "OOM command not allowed") {
		return fmt.Errorf("queue %q is %w, as Redis is out of memory: let workers drain it, or raise maxmemory: %w", queue, ErrFull, err)
	}
	return fmt.Errorf("queue %q: %w", queue, err)
}
