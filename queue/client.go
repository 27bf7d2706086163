package queue

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/store"
)

// A Client enqueues jobs and operates queues. It is safe for concurrent use, and needs no closing.
//
// To enqueue, pass it to a [Kind]; [Client.Enqueue] takes a job of any type. Follow one job with
// [Client.Status] or [Client.Await], and ask why it waits with [Client.Explain]. [Client.Overview]
// describes a queue and [Client.List] its jobs. The calls that end in All change many jobs at once.
type Client struct {
	rdb   redis.UniversalClient
	lines sync.Map // queue name to *line

	replication store.Replication
	mistake     error // in the options
}

// NewClient returns a client on a Redis connection that the caller owns.
func NewClient(rdb redis.UniversalClient, options ...ClientOption) *Client {
	c := &Client{rdb: rdb}
	for _, option := range options {
		option(c)
	}
	return c
}

// Enqueue adds one job and returns its id. Calls that come while others are under
// way share a round trip, and none waits for company.
//
// After an error that is not one of this package's, Redis may have taken the job all
// the same. Give it an [ID], and it is safe to enqueue again.
func (c *Client) Enqueue(ctx context.Context, queue string, r Request) (string, error) {
	l, err := c.line(queue)
	if err != nil {
		return "", err
	}
	d := r.draft(l.queue).traced(ctx)
	if l.fit(ctx, d); d.err == nil {
		l.submit(ctx, d)
	}
	if d.err != nil {
		return "", d.err
	}
	return d.Task.Id, d.unconfirmed
}

// Checker returns a function that says why a request would be refused as invalid or
// too large under the queue's present limits. It enqueues nothing.
func (c *Client) Checker(ctx context.Context, queue string) (func(Request) error, error) {
	l, err := c.line(queue)
	if err != nil {
		return nil, err
	}
	p, err := l.queue.Policy(ctx)
	if err != nil {
		return nil, redisError(queue, err)
	}
	return func(r Request) error {
		d := r.draft(l.queue)
		if d.err != nil {
			return d.err
		}
		return d.check(p, p.Place(d.Task))
	}, nil
}

func (c *Client) line(queue string) (*line, error) {
	if l, ok := c.lines.Load(queue); ok {
		return l.(*line), nil
	}
	q, err := c.handle(queue)
	if err != nil {
		return nil, err
	}
	l, _ := c.lines.LoadOrStore(queue, newLine(q, c.replication))
	return l.(*line), nil
}

// handle serves calls that only name a job. Unlike line, it keeps nothing for a name.
func (c *Client) handle(queue string) (*store.Queue, error) {
	if c.mistake != nil {
		return nil, c.mistake
	}
	if err := limit.CheckName(queue); err != nil {
		return nil, invalid("queue: %v", err)
	}
	return store.Open(c.rdb, queue), nil
}
