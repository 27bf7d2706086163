package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/queue"
)

// send enqueues the jobs in order, and stops at the first that is refused for another reason
// than a known id. When ctx ends it lets the batch in flight finish, so that the count is exact.
func (t *target) send(ctx context.Context, checked *spool, progress *bar) (added, skipped int, err error) {
	var stopped error
	added, err = t.client.EnqueueAll(context.WithoutCancel(ctx), t.queue, func(yield func(queue.Request) bool) {
		for j, err := range checked.from(0) {
			if stopped = cmp.Or(err, context.Cause(ctx)); stopped != nil || !yield(t.request(j)) {
				return
			}
			progress.step()
		}
	})
	if !errors.Is(err, queue.ErrDuplicate) {
		return added, 0, cmp.Or(err, stopped)
	}
	progress.jobs.Store(int64(added))
	more, skipped, err := t.sendMissing(ctx, checked, added, progress)
	return added + more, skipped, err
}

// sendMissing skips the jobs whose ids are known, and stops after the first batch with
// another refusal. A batch is one atomic call, in which no room is freed, so a later job
// of a key cannot get in ahead of one that was refused. It is slower than EnqueueAll,
// which encodes one batch while Redis has the last.
func (t *target) sendMissing(ctx context.Context, checked *spool, first int, progress *bar) (added, skipped int, err error) {
	var requests []queue.Request
	err = inBatches(ctx, checked, first, func(batch []job) (refusal error) {
		requests = requests[:0]
		for _, j := range batch {
			requests = append(requests, t.request(j))
		}
		for _, result := range t.client.EnqueueEach(context.WithoutCancel(ctx), t.queue, requests) {
			switch progress.step(); {
			case result.Err == nil:
				added++
			case errors.Is(result.Err, queue.ErrDuplicate):
				skipped++
			default:
				refusal = cmp.Or(refusal, result.Err)
			}
		}
		return refusal
	})
	return added, skipped, err
}

// inBatches passes on the jobs from the first, as many at a time as one call to Redis takes.
func inBatches(ctx context.Context, checked *spool, first int, use func([]job) error) error {
	var batch []job
	size, left := 0, checked.jobs-first
	for j, err := range checked.from(first) {
		if err := cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		batch, size, left = append(batch, j), size+len(j.payload), left-1
		if len(batch) == store.MaxEnqueueJobs || size >= store.MaxEnqueueBytes || left == 0 {
			if err := use(batch); err != nil {
				return err
			}
			batch, size = batch[:0], 0
		}
	}
	return nil
}
