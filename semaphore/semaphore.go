// Package semaphore limits how many hold something at once, across processes,
// through Redis.
//
// A slot is held by a lease, which is renewed while its holder lives and ends by
// itself if the holder dies. Sluice's queues use the same leases, so direct calls
// and jobs can share slots.
package semaphore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/permit"
)

var (
	// ErrFull reports that no slot is free.
	ErrFull = errors.New("no slot is free")
	// ErrLost reports a lease that has ended, or could not be renewed in time.
	ErrLost = permit.ErrLost
	// ErrHandle reports text that is not a handle of this semaphore.
	ErrHandle = permit.ErrHandle
	// ErrUnavailable reports that Redis did not answer within a third of the lease, or a
	// second if that is longer.
	ErrUnavailable = permit.ErrUnavailable
	// ErrUndefined reports a limit in Use that no worker has published.
	ErrUndefined = limit.ErrUndefined
	// ErrUnsuitable reports a limit in Use that has no slots, or another Per.
	ErrUnsuitable = permit.ErrUnsuitable
)

// A Limit has either a Name and Slots, or Use.
type Limit struct {
	// Name identifies the limit in Redis: semaphores with one name share their slots.
	Name string
	// Per gives each key slots of its own, and says what the key is, such as "user"
	// or "tenant, user". Without it, all calls share the slots.
	Per string
	// Slots is how many may hold at once.
	Slots int
	// Lease is how long a slot outlasts a holder that has died. The default is 10 s.
	Lease time.Duration

	// Zone is the time zone of Hours and Schedule. The default is UTC.
	Zone string
	// Hours grants no slot outside the given ranges, such as "08:00-22:00".
	Hours string
	// Schedule gives the limit other numbers of slots at some hours.
	Schedule []Span

	// Use draws on a limit that workers publish, such as "exports/running" for the
	// limit running of the queue exports, and follows changes to it.
	Use string
	// Share caps all direct callers that give one to that part of the slots in Use,
	// such as 0.5, and at least one. Direct waiters go ahead of jobs, so without a
	// share they can starve the queue.
	Share float64
}

type (
	// A Span gives a limit another Size during some Hours of each day, such as "22:00-08:00".
	Span = limit.Span
	// Controls set, clear and list a limit's overrides and holds. Package throttle lists the methods.
	Controls = limit.Controls
	// An Override gives one Key a Size of its own, For a time or for good.
	Override = limit.Override
	// An Entry is an override or a hold that is in force.
	Entry = limit.Entry
)

// Control returns the run-time controls of the named limit, a queue's or a semaphore's.
func Control(rdb redis.UniversalClient, name string) Controls { return limit.Control(rdb, name) }

// A Semaphore grants slots. Share one among goroutines. It needs no closing.
//
// [Semaphore.Run] is the safe way to use one. [Semaphore.Acquire] and
// [Semaphore.TryAcquire] leave the release to the caller. Each takes one key for each
// field in the limit's Per.
type Semaphore struct {
	client *permit.Client
	set    permit.Set
	term   time.Duration
}

// New returns a semaphore. It does not contact Redis.
func New(rdb redis.UniversalClient, l Limit) (*Semaphore, error) {
	spec := permit.SlotSpec(l)
	sources, err := spec.Sources()
	if err != nil {
		return nil, err
	}
	s := &Semaphore{term: spec.Term()}
	if s.client, err = permit.New(rdb, permit.Options{Timeout: min(max(s.term/3, time.Second), time.Minute)}); err != nil {
		return nil, err
	}
	return s, s.set.Add(l.Per, sources...)
}

// Run waits for a slot, and holds it until fn returns. Fn's context ends with ctx, and
// also before the lease can be lost; an error from fn is then joined with [ErrLost].
func (s *Semaphore) Run(ctx context.Context, fn func(context.Context, *Lease) error, keys ...string) error {
	lease, err := s.Acquire(ctx, keys...)
	if err != nil {
		return err
	}
	// If the release fails, the slot expires. The work is done either way.
	defer func() { _ = lease.Release(context.WithoutCancel(ctx)) }()
	held, cancel := lease.lease.Within(ctx)
	defer cancel()

	err = fn(held, lease)
	if err != nil && !errors.Is(err, ErrLost) && errors.Is(context.Cause(lease.Context()), ErrLost) {
		return fmt.Errorf("%w: %w", ErrLost, err)
	}
	return err
}

// Acquire waits for a slot, in order of arrival over all processes. Once in line, it
// waits through an outage of Redis. Ctx bounds only the wait.
func (s *Semaphore) Acquire(ctx context.Context, keys ...string) (*Lease, error) {
	return s.take(keys, func(r permit.Request) (permit.Result, error) { return s.client.Wait(ctx, r) })
}

// TryAcquire takes a slot that is free and that nobody waits for, or returns [ErrFull].
func (s *Semaphore) TryAcquire(ctx context.Context, keys ...string) (*Lease, error) {
	return s.take(keys, func(r permit.Request) (permit.Result, error) { return s.client.Take(ctx, r, 0) })
}

func (s *Semaphore) take(keys []string, ask func(permit.Request) (permit.Result, error)) (*Lease, error) {
	charges, err := s.set.Charges(keys)
	if err != nil {
		return nil, err
	}
	result, err := ask(permit.Request{Charges: charges, Cost: 1, Lease: s.term})
	switch {
	case err != nil:
		return nil, err
	case !result.Granted:
		return nil, ErrFull
	}
	return &Lease{result.Lease}, nil
}

// Free returns how many slots are free, and how many there are.
func (s *Semaphore) Free(ctx context.Context, keys ...string) (free, slots int, err error) {
	charges, err := s.set.Charges(keys)
	if err != nil {
		return 0, 0, err
	}
	result, err := s.client.Peek(ctx, permit.Request{Charges: charges, Cost: 1, Lease: s.term})
	return result.Remaining, result.Size, err
}

// Renew extends a lease that [Lease.Detach] gave a handle for, by the limit's Lease
// from now, or returns [ErrLost]. Any process with the same Limit can call it.
func (s *Semaphore) Renew(ctx context.Context, handle string) error {
	return s.client.Renew(ctx, s.set.Sources(), handle, s.term)
}

// Release frees the slot of a handle. A second release does nothing.
func (s *Semaphore) Release(ctx context.Context, handle string) error {
	return s.client.Release(ctx, s.set.Sources(), handle)
}
