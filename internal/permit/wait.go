package permit

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/limit"
)

// Forever is a bound that only the context shortens.
const Forever = 100 * 365 * limit.Day

// Wait blocks until the request may start, and is granted. It waits in Redis's line
// for slots, and holds none while it first waits for permits. The result is a refusal
// only if the permits would come after the context's deadline.
func (c *Client) Wait(ctx context.Context, r Request) (Result, error) {
	isSlots := func(charge Charge) bool { return charge.Source.Limit().Kind == limit.Slots }
	if len(r.Charges) != 1 || !isSlots(r.Charges[0]) {
		if result, err := c.Delay(ctx, r, Forever); err != nil || !result.Busy {
			return result, err
		}
	}
	lease, rest := newLease(c, r.Lease), r
	rest.Charges = slices.DeleteFunc(slices.Clone(r.Charges), isSlots)
	slots := slices.DeleteFunc(slices.Clone(r.Charges), func(charge Charge) bool { return !isSlots(charge) })
	slotOrder(slots)

	var result Result
	var err error
	for i := 0; i < len(slots) && err == nil; i++ {
		err = c.acquire(ctx, slots[i], lease)
	}
	if err == nil {
		result, err = c.Delay(ctx, rest, Forever)
	}
	if result.Granted && lease.ctx.Err() == nil {
		result.Lease = lease
		return result, nil
	}
	lease.Drop()
	switch {
	case result.Granted:
		_ = c.Refund(noWait, rest, result)
		return Result{}, ErrLost
	case errors.Is(err, ErrUnavailable):
		if result, err = c.fallBack(r, 0, err); err == nil && !result.Granted {
			return result, ErrUnavailable
		}
	case err == nil:
		result.Index = slices.Index(r.Charges, rest.Charges[result.Index])
	}
	return result, err
}

// Delay is like [Client.Wait], but refuses if there is no slot, and as soon as it is
// plain that the permits will not come within bound.
//
// It returns a grant only between its Start and Latest. A caller that wakes later
// gives the permits back and asks again, from its old place.
func (c *Client) Delay(ctx context.Context, r Request, bound time.Duration) (Result, error) {
	if err := c.check(r); err != nil {
		return Result{}, err
	}
	w := &waiter{Request: r, deadline: time.Now().Add(min(bound, Forever)), turn: make(chan *call, 1)}
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(w.deadline) {
		w.deadline = deadline
	}
	for {
		grant, err := c.book(ctx, w)
		if err != nil || !grant.Granted {
			return grant, err
		}
		err = sleep(ctx, time.Until(grant.Start))
		woke := time.Now()
		c.gates.noteLag(grant.trip + woke.Sub(grant.Start))
		if err == nil && !woke.After(grant.Latest) {
			return grant, nil
		}
		grant.Lease.Drop()
		_ = c.Refund(ctx, r, grant) // if this fails, a permit goes unused
		if err != nil {
			return Result{}, err
		}
		c.gates.favour(w)
	}
}

// book asks until the request is granted for a time not far ahead, or cannot be.
// Booking no further ahead lets a hold or a new size apply to those who wait.
func (c *Client) book(ctx context.Context, w *waiter) (Result, error) {
	defer c.gates.leave(c, w)
	result, atGate := c.gates.enter(c, w)
	for first := !atGate && result.RetryAfter == 0; first || atGate; first = false {
		var err error
		if first {
			result, err = c.take(ctx, w.Request, w.reach(), time.Until(w.deadline), c.gates.early(w.Request))
		} else {
			result, err = c.takeTurn(ctx, w)
		}
		if err != nil || result.Granted || result.Busy {
			return result, err
		}
		result, atGate = c.gates.refuse(c, w, result)
	}
	return result, nil
}

// takeTurn waits for the gate to ask on the waiter's behalf.
func (c *Client) takeTurn(ctx context.Context, w *waiter) (Result, error) {
	timer := time.NewTimer(time.Until(w.deadline))
	defer timer.Stop()
	select {
	case call := <-w.turn:
		if err := call.wait(ctx); err != nil {
			return c.fallBack(w.Request, w.reach(), err)
		}
		return c.result(call)
	case <-timer.C:
		if deadline, ok := ctx.Deadline(); ok && !deadline.After(w.deadline) {
			<-ctx.Done()
		}
	case <-ctx.Done():
	}
	return c.gates.giveUp(w), ctx.Err()
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
