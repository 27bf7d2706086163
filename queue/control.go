package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/store"
)

// A Target names what an override or a slow-down applies to.
type Target struct {
	// Limit is named as in [LimitInfo]. For a slow-down it may be empty, which means the
	// queue itself or, with Key, one of its keys.
	Limit string `json:"limit,omitempty"`
	// Key has a value for each field that the limit is counted per.
	Key []string `json:"key,omitempty"`
}

// open returns a queue that exists, and its policy. A mistyped name must not look like success.
func (c *Client) open(ctx context.Context, queue string) (*store.Queue, *store.Policy, error) {
	if err := limit.CheckName(queue); err != nil {
		return nil, nil, badRequest("queue: %v", err)
	}
	q := store.Open(c.rdb, queue)
	p, err := q.Policy(ctx)
	exists := true
	if err == nil && p.Version == "" {
		exists, err = q.Exists(ctx)
	}
	switch {
	case err != nil:
		return nil, nil, redisError(queue, err)
	case !exists:
		return nil, nil, fmt.Errorf("%w: no producer or worker has used %q on this Redis", ErrNoQueue, queue)
	}
	return q, p, nil
}

// Pause stops the queue's starts until [Client.Resume]. Running jobs go on, and so does enqueueing.
func (c *Client) Pause(ctx context.Context, queue string) error { return c.setPaused(ctx, queue, true) }

// Resume ends the queue's pause. Keys that were paused by themselves stay so.
func (c *Client) Resume(ctx context.Context, queue string) error {
	return c.setPaused(ctx, queue, false)
}

func (c *Client) setPaused(ctx context.Context, queue string, paused bool) error {
	q, _, err := c.open(ctx, queue)
	if err != nil {
		return err
	}
	return q.SetPaused(ctx, paused)
}

// PauseKey stops the starts of one key until [Client.ResumeKey].
func (c *Client) PauseKey(ctx context.Context, queue, key string) error {
	return c.control(ctx, queue, Target{Key: []string{key}}, func(l limit.Controls) error {
		return l.SetSize(ctx, limit.Override{Key: []string{key}})
	})
}

// ResumeKey ends a key's pause, and reports whether it had one. Having none is no error,
// so the call can be repeated, but it may mean that the key is mistyped.
func (c *Client) ResumeKey(ctx context.Context, queue, key string) (wasPaused bool, err error) {
	err = c.control(ctx, queue, Target{Key: []string{key}}, func(l limit.Controls) (err error) {
		// Asked apart, since a script that go-redis sends again would find the pause gone.
		if wasPaused, err = store.Open(c.rdb, queue).KeyPaused(ctx, key); err != nil {
			return redisError(queue, err)
		}
		return l.ClearSize(ctx, key)
	})
	return wasPaused, err
}

var errNoLimit = badRequest("limit: name the limit to override")

// Override gives a limit, or one key of it, another size for a time, or with 0 until it is
// cleared. A size of 0 closes it. The override outlives restarts and new configs.
func (c *Client) Override(ctx context.Context, queue string, t Target, size int, length time.Duration) error {
	switch {
	case t.Limit == "":
		return errNoLimit
	case size < 0 || size > limit.MaxSize:
		return badRequest("size: %d is out of range: give a number from 0 to %d", size, limit.MaxSize)
	case length < 0:
		return badRequest("for: %s has passed: give a time such as 1h, or 0 for no end", length)
	}
	return c.control(ctx, queue, t, func(l limit.Controls) error {
		return l.SetSize(ctx, limit.Override{Key: t.Key, Size: size, For: length})
	})
}

// ClearOverride gives the target its configured size again.
func (c *Client) ClearOverride(ctx context.Context, queue string, t Target) error {
	if t.Limit == "" {
		return errNoLimit
	}
	return c.control(ctx, queue, t, func(l limit.Controls) error { return l.ClearSize(ctx, t.Key...) })
}

// SlowDown holds the target's starts for a time, as a provider's 429 does. It never shortens a hold.
func (c *Client) SlowDown(ctx context.Context, queue string, t Target, length time.Duration) error {
	if length <= 0 || length > MaxDelay {
		return badRequest("for: %s is out of range: give a time such as 30s", length)
	}
	return c.control(ctx, queue, t, func(l limit.Controls) error { return l.Hold(ctx, length, t.Key...) })
}

// ClearSlowDown ends the target's hold, and puts an adaptive rate back to its full pace.
func (c *Client) ClearSlowDown(ctx context.Context, queue string, t Target) error {
	return c.control(ctx, queue, t, func(l limit.Controls) error {
		return errors.Join(l.ResetPace(ctx, t.Key...), l.ClearHold(ctx, t.Key...))
	})
}

// ResetBreaker closes the queue's breaker or, with a key, that key's.
func (c *Client) ResetBreaker(ctx context.Context, queue string, t Target) error {
	if t.Limit != "" {
		return badRequest("limit: a breaker belongs to a queue or a key: leave the limit out")
	}
	return c.control(ctx, queue, t, func(limit.Controls) error { return store.Open(c.rdb, queue).ResetBreaker(ctx, t.Key...) })
}

// control checks a target against the queue's policy, and changes its limit.
func (c *Client) control(ctx context.Context, queue string, t Target, change func(limit.Controls) error) error {
	q, p, err := c.open(ctx, queue)
	if err != nil {
		return err
	}
	name, err := t.resolve(queue, p)
	if err != nil {
		return err
	}
	if err := change(limit.Control(c.rdb, name)); err != nil {
		return err
	}
	return q.Wake(ctx)
}

func (t Target) resolve(queue string, p *store.Policy) (limitName string, err error) {
	switch {
	case t.Limit != "":
	case len(t.Key) == 0:
		return store.QueueSwitch(queue), nil
	case p.Key == "":
		return "", noKey(queue)
	case len(t.Key) > 1:
		return "", badRequest("key: queue %q has one key field, %s: give one value", queue, p.Key)
	default:
		return store.KeySwitch(queue), nil
	}
	var names []string
	for _, r := range p.Rules {
		names = append(names, limit.ShortName(queue, r.Name))
	}
	i := slices.Index(names, t.Limit)
	if i < 0 {
		i = slices.Index(names, limit.ShortName(queue, t.Limit))
	}
	if i < 0 {
		return "", badRequest("limit: queue %q has no limit %q: use one of %q", queue, t.Limit, names)
	}
	switch r := p.Rules[i]; {
	case r.ShareOf != "":
		return "", badRequest("limit: %q follows the limit that it is a share of: name %q", t.Limit, r.ShareOf)
	case len(r.Per) == 0 && len(t.Key) > 0:
		return "", badRequest("key: limit %q covers the whole queue: leave the key out", t.Limit)
	case len(r.Per) != len(t.Key):
		return "", badRequest("key: limit %q is counted per %q: give a value for each", t.Limit, r.Per)
	default:
		return r.Name, nil
	}
}

func noKey(queue string) error {
	return badRequest("key: queue %q has no key: set key in its config, and start a worker", queue)
}
