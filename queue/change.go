package queue

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/store"
)

// A Bulk asks for a change to the jobs that a filter selects.
type Bulk struct {
	Filter
	// All confirms that an empty filter is meant.
	All bool `json:"all,omitempty"`
	// DryRun counts the jobs and changes nothing.
	DryRun bool `json:"dry_run,omitempty"`
	// DropDeadline lets a retry take jobs whose deadline has passed, and removes that deadline.
	DropDeadline bool `json:"drop_deadline,omitempty"`
	// Progress, if set, is called with the tally so far after each batch.
	Progress func(Tally) `json:"-"`
}

// A Tally says what a [Bulk] did, or in a dry run would do.
type Tally struct {
	Jobs   int  `json:"jobs"`
	DryRun bool `json:"dry_run"`
	// PastDeadline counts the jobs that a retry left alone, as they would expire at once.
	PastDeadline int `json:"past_deadline,omitempty"`
	// Duplicates counts the unique jobs that a retry left alone, as one like them is unfinished.
	Duplicates int `json:"duplicates,omitempty"`
}

// CancelAll cancels the unfinished jobs that the filter selects, as [Client.Cancel] does.
// From the moment it begins, workers claim none of them and spend no permits on them. It
// then walks the queue in short steps; if ctx ends first, a worker finishes the walk.
// Jobs like them that are enqueued meanwhile may be cancelled too.
func (c *Client) CancelAll(ctx context.Context, queue string, b Bulk) (Tally, error) {
	w, err := c.walk(ctx, queue, b)
	switch {
	case err != nil:
		return Tally{}, err
	case b.State.Ended():
		return Tally{}, badRequest("state: jobs that are %s have ended: use waiting, scheduled, retry or active", b.State)
	case !b.Before.IsZero():
		return Tally{}, badRequest("before: it selects archived jobs, which have ended: leave it out")
	case b.DryRun || b.ID != "":
		return w.each(ctx, store.Unfinished, func(jobs []store.Job) (int, error) {
			if b.DryRun {
				return len(jobs), nil
			}
			return w.queue.CancelAll(ctx, jobs)
		})
	}
	err = w.queue.Pull(ctx, store.Pull{Match: b.match(), State: store.State(b.State)}, func(n int) {
		w.tally.Jobs = n
		w.report()
	})
	return w.result(err)
}

// RetryAll puts the jobs that the filter selects at the back of the line, whatever the
// queue's capacity. Those from the archive get fresh attempts. Unless the filter has a state
// or an id, it takes only jobs that failed, so a cancelled campaign stays cancelled. With
// the state [Retrying] or [Scheduled] it ends their wait. The tally says what it left alone.
func (c *Client) RetryAll(ctx context.Context, queue string, b Bulk) (Tally, error) {
	w, err := c.walk(ctx, queue, b)
	if err != nil {
		return Tally{}, err
	}
	if b.State == Waiting || b.State == Active || b.State == Completed {
		return Tally{}, badRequest("state: jobs that are %s cannot be retried: use archived, cancelled, expired, retry or scheduled", b.State)
	}
	if b.ID == "" {
		w.State = cmp.Or(b.State, Archived)
	}
	now, err := w.queue.Now(ctx)
	if err != nil {
		return w.result(err)
	}
	return w.each(ctx, []store.State{store.Archived, store.Retrying, store.Scheduled}, func(jobs []store.Job) (int, error) {
		jobs = slices.DeleteFunc(jobs, func(job store.Job) bool {
			deadline := store.Deadline(job.Task)
			late := !deadline.IsZero() && !deadline.After(now)
			if late && b.DropDeadline {
				store.DropDeadline(job.Task)
			} else if late {
				w.tally.PastDeadline++
			}
			return late && !b.DropDeadline
		})
		for {
			n, duplicates, err := w.queue.Revive(ctx, w.policy, jobs, b.DryRun)
			if w.tally.Duplicates += duplicates; !errors.Is(err, store.ErrStale) {
				return n, err
			}
			if w.policy, err = w.queue.Policy(ctx); err != nil {
				return 0, err
			}
		}
	})
}

// DeleteAll removes the jobs that the filter selects from the archive: failed, cancelled
// and expired ones, unless it names one of those states.
func (c *Client) DeleteAll(ctx context.Context, queue string, b Bulk) (Tally, error) {
	w, err := c.walk(ctx, queue, b)
	if err != nil {
		return Tally{}, err
	}
	if !slices.Contains(placesOf[b.State], store.Archived) {
		return Tally{}, badRequest("state: only the archive is deleted from: use archived, cancelled or expired, or cancel the jobs first")
	}
	return w.each(ctx, []store.State{store.Archived}, func(jobs []store.Job) (int, error) {
		if b.DryRun {
			return len(jobs), nil
		}
		return w.queue.Delete(ctx, jobs)
	})
}

// A walk is a bulk change under way.
type walk struct {
	Bulk
	queue  *store.Queue
	policy *store.Policy
	tally  Tally
}

func (c *Client) walk(ctx context.Context, queue string, b Bulk) (*walk, error) {
	if b.Filter == (Filter{}) && !b.All && !b.DryRun {
		return nil, badRequest("all: no filter is set: give an id, a tag, a key, a type or a state, or confirm with all")
	}
	q, p, err := c.openFor(ctx, queue, b.Filter)
	return &walk{Bulk: b, queue: q, policy: p, tally: Tally{DryRun: b.DryRun}}, err
}

// each calls change with batches of the selected jobs in the given places, and counts what it returns.
func (w *walk) each(ctx context.Context, places []store.State, change func([]store.Job) (int, error)) (Tally, error) {
	visit := func(jobs []store.Job) error {
		n, err := change(jobs)
		w.tally.Jobs += n
		w.report()
		return err
	}
	if w.ID != "" {
		jobs, err := w.byID(ctx, w.queue, w.policy)
		if err != nil {
			return w.tally, err
		}
		return w.result(visit(slices.DeleteFunc(jobs, func(job store.Job) bool { return !slices.Contains(places, job.State) })))
	}
	for _, place := range places {
		if slices.Contains(placesOf[w.State], place) {
			if err := w.queue.Walk(ctx, place, func(job store.Job) bool { return w.has(w.policy, job) }, visit); err != nil {
				return w.result(err)
			}
		}
	}
	return w.tally, nil
}

func (w *walk) report() {
	if w.Progress != nil {
		w.Progress(w.tally)
	}
}

func (w *walk) result(err error) (Tally, error) {
	if err != nil {
		err = redisError(w.queue.Name(), err)
	}
	return w.tally, err
}
