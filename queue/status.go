package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/store"
)

// A State is where a job is.
type State string

// The states. The last four are final. Cancelled and expired jobs are in the archive too.
const (
	Scheduled State = "scheduled" // delayed or snoozed
	Waiting   State = "waiting"
	Active    State = "active"
	Retrying  State = "retry"
	Completed State = "completed"
	Archived  State = "archived" // it failed for good
	Cancelled State = "cancelled"
	Expired   State = "expired"
)

// Ended reports whether the job will not run again by itself.
func (s State) Ended() bool {
	return s == Completed || s == Archived || s == Cancelled || s == Expired
}

// Progress is how far a handler says that it has got.
type Progress struct {
	Done  int64  `json:"done"`
	Total int64  `json:"total,omitempty"`
	Note  string `json:"note,omitempty"`
}

// A Status describes a job. Of one that is remembered only by its id, it has the
// ID, Queue and State.
type Status struct {
	ID      string
	Queue   string
	State   State
	Type    string
	Payload []byte
	Headers map[string]string
	Tags    []string
	// Retried counts the attempts that failed and were followed by a retry.
	Retried int
	// Error is that of the last failed attempt, or says why the job was archived.
	Error    string
	Progress Progress
	Result   []byte
	// Due is when a scheduled job or a retry joins the line.
	Due time.Time
	// WaitingSince is when a waiting job joined it.
	WaitingSince time.Time
}

// Status reads a job, or returns [ErrNotFound].
func (c *Client) Status(ctx context.Context, queue, id string) (Status, error) {
	q, err := c.handle(queue)
	if err != nil {
		return Status{}, err
	}
	job, err := q.Job(ctx, id)
	switch {
	case err != nil:
		return Status{}, redisError(queue, err)
	case job.State == "":
		return Status{}, notFound(queue, id)
	}
	return statusOf(queue, id, job), nil
}

func statusOf(queue, id string, job store.Job) Status {
	s := Status{ID: id, Queue: queue, State: stateOf(job), Result: job.Result, Progress: Progress(job.Progress)}
	if s.State == Waiting {
		s.WaitingSince = job.Time
	} else if !s.State.Ended() {
		s.Due = job.Time
	}
	if task := job.Task; task != nil {
		s.Type, s.Payload, s.Headers, s.Tags = task.Type, task.Payload, task.Headers, store.Tags(task)
		s.Retried, s.Error = int(task.Retried), task.ErrorMsg
	}
	return s
}

func stateOf(job store.Job) State {
	switch reason := job.Task.GetErrorMsg(); {
	case job.State == store.Archived && reason == store.CancelledText:
		return Cancelled
	case job.State == store.Archived && reason == store.ExpiredText:
		return Expired
	}
	return State(job.State)
}

// Await polls a job until it has ended, and returns its status then. A job that is
// forgotten when it completes gives [ErrNotFound], so enqueue it with a [Retention] or an [ID].
func (c *Client) Await(ctx context.Context, queue, id string) (Status, error) {
	for pause := time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		s, err := c.Status(ctx, queue, id)
		if errors.Is(err, ErrNotFound) {
			return s, fmt.Errorf("%w: it may have completed and been forgotten: "+
				"to await a job, enqueue it with queue.Retention or queue.ID; otherwise check the queue and the id", err)
		}
		if err != nil || s.State.Ended() {
			return s, err
		}
		select {
		case <-ctx.Done():
			return s, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// Cancel stops a job for good. If it is running, its context ends, and it is archived
// unless its handler succeeds all the same. Cancel returns [ErrNotFound], or [ErrEnded]
// if there was nothing left to stop.
func (c *Client) Cancel(ctx context.Context, queue, id string) error {
	q, err := c.handle(queue)
	if err != nil {
		return err
	}
	states, err := q.Cancel(ctx, id)
	switch {
	case err != nil:
		return redisError(queue, err)
	case states[0] == "":
		return notFound(queue, id)
	case !State(states[0]).Ended():
		return nil
	}
	// Cancelling twice is no error; go-redis may have sent this very call twice.
	s, err := c.Status(ctx, queue, id)
	if err != nil || s.State == Cancelled {
		return err
	}
	return fmt.Errorf("%w: %q is %s", ErrEnded, id, s.State)
}
