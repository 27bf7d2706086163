package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/queue"
)

// target is where jobs go, and what they have in common.
type target struct {
	queue, jobType string
	options        []queue.Option

	rdb    redis.UniversalClient
	client *queue.Client
	policy *store.Policy
	check  func(queue.Request) error
}

// open reads what the queue's workers have published about it.
func (t *target) open(ctx context.Context, rdb redis.UniversalClient) (err error) {
	t.rdb, t.client = rdb, queue.NewClient(rdb)
	if t.check, err = t.client.Checker(ctx, t.queue); err != nil {
		return err
	}
	t.policy, err = store.Open(rdb, t.queue).Policy(ctx)
	return err
}

func (t *target) request(j job) queue.Request {
	r := queue.Request{Type: t.jobType, Payload: j.payload, Options: t.options}
	if j.id != "" {
		r.Options = append(slices.Clip(r.Options), queue.ID(j.id))
	}
	return r
}

// checkRoom refuses more new jobs than the queue has room for now. It counts the jobs
// whose ids are known only if that decides it, or for a dry run.
func (t *target) checkRoom(ctx context.Context, checked *spool, withIDs, dryRun bool) (known int, err error) {
	room := checked.jobs
	if t.policy.Capacity > 0 {
		info, err := asynq.NewInspectorFromRedisClient(t.rdb).GetQueueInfo(t.queue)
		if err != nil {
			return 0, err
		}
		room = max(t.policy.Capacity-info.Pending-info.Aggregating-info.Scheduled-info.Retry, 0)
	}
	if withIDs && (dryRun || checked.jobs > room) {
		known, err = t.countKnown(ctx, checked)
	}
	if n := checked.jobs - known; err == nil && n > room {
		err = fmt.Errorf("it has %s to add, and queue %q has room for %d within its capacity of %d: wait, split the file, or raise capacity",
			jobs(n), t.queue, room, t.policy.Capacity)
	}
	return known, err
}

func (t *target) countKnown(ctx context.Context, checked *spool) (known int, err error) {
	q := store.Open(t.rdb, t.queue)
	err = inBatches(ctx, checked, 0, func(batch []job) error {
		ids := make([]string, len(batch))
		for i, j := range batch {
			ids[i] = j.id
		}
		n, err := q.CountKnown(ctx, ids)
		known += n
		return err
	})
	return known, err
}
