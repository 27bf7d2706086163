package permit

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// DefaultLease is how long a slot outlasts a holder that has died.
	DefaultLease = 10 * time.Second
	minLease     = 100 * time.Millisecond
	tokenLength  = 16
	ownerLength  = 32
)

var (
	// ErrLost reports a lease that has ended, or could not be renewed in time.
	ErrLost = errors.New("the lease on the slot is lost")
	// ErrHandle reports text that is not the handle of a lease on these limits.
	ErrHandle = errors.New("not a handle of this semaphore")
)

// A Lease holds one slot in each of some limits, and renews them until it is released.
type Lease struct {
	client       *Client
	term         time.Duration
	ctx          context.Context
	cancel       context.CancelCauseFunc
	releaseLocal func() // for a fallback's slots

	mu    sync.Mutex
	seats []*seat
	ended bool
}

// A seat is one slot of a lease.
type seat struct {
	Charge
	owner         string
	renew, expire *time.Timer
}

func newLease(c *Client, term time.Duration) *Lease {
	l := &Lease{client: c, term: term}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	return l
}

// leaseOf returns the slots that a call was granted, or nil.
func (c *Client) leaseOf(call *call) *Lease {
	if len(call.slots) == 0 {
		return nil
	}
	l := newLease(c, call.Lease)
	for i, charge := range call.slots {
		l.add(charge, call.answer.owners[i], call.sent.Add(call.Lease))
	}
	return l
}

// add starts to renew a slot that is held at least until the given time.
func (l *Lease) add(charge Charge, owner string, until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := &seat{Charge: charge, owner: owner}
	left := time.Until(until)
	s.expire = time.AfterFunc(left-min(l.term, left)/10, func() { l.cancel(ErrLost) })
	s.renew = time.AfterFunc(left/3, func() { l.renew(s) })
	l.seats = append(l.seats, s)
	if left <= 0 {
		l.cancel(ErrLost)
	}
}

// renew goes on after the context has ended, since the holder may still be at work.
func (l *Lease) renew(s *seat) {
	call := s.call(renewVerb, l.term)
	err := l.client.run(context.Background(), call)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.ended || errors.Is(err, redis.ErrClosed):
	case err != nil:
		s.renew.Reset(l.term / 10)
	case call.answer.outcome != granted:
		l.cancel(ErrLost)
	default:
		s.expire.Reset(time.Until(call.sent.Add(l.term - l.term/10)))
		s.renew.Reset(time.Until(call.sent.Add(l.term / 3)))
	}
}

func (s *seat) call(verb verb, term time.Duration) *call {
	return &call{verb: verb, Request: Request{Charges: []Charge{s.Charge}, Cost: 1, Lease: term}, id: s.owner}
}

// Context ends when the lease is released, or with the cause [ErrLost] while a tenth
// of it is left, counted on this host's monotonic clock from when the last good
// renewal was sent.
func (l *Lease) Context() context.Context { return l.ctx }

// Within returns a context that ends with ctx, or with the lease's.
func (l *Lease) Within(ctx context.Context) (context.Context, context.CancelFunc) {
	held, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.ctx, func() { cancel(context.Cause(l.ctx)) })
	return held, func() { stop(); cancel(nil) }
}

// Token is greater than that of every earlier holder of the last limit's slots.
// It is 0 for a fallback's lease.
func (l *Lease) Token() int64 {
	if len(l.seats) == 0 {
		return 0
	}
	token, _ := strconv.ParseInt(l.seats[len(l.seats)-1].owner[:tokenLength], 10, 64) // the script writes digits
	return token
}

// stop ends renewal, and reports false if that was done before.
func (l *Lease) stop() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := !l.ended
	l.ended = true
	for _, s := range l.seats {
		s.renew.Stop()
		s.expire.Stop()
	}
	l.cancel(nil)
	return first
}

// Release frees the slots, even if ctx has ended. A nil lease holds nothing.
func (l *Lease) Release(ctx context.Context) error {
	if l == nil {
		return nil
	}
	if first := l.stop(); l.releaseLocal != nil {
		if first {
			l.releaseLocal()
		}
		return nil
	}
	return l.client.each(ctx, releaseVerb, l.seats, 0)
}

// Drop is like [Lease.Release], but does not wait for Redis. If it fails, the slots expire.
func (l *Lease) Drop() { _ = l.Release(noWait) }

// noWait has ended, so a call that gives something back is sent and not waited for.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// Detach renews the lease once more and then no longer. It returns a handle by which
// any process can renew and release it.
func (l *Lease) Detach(ctx context.Context) (handle string, err error) {
	if l.releaseLocal != nil {
		return "", ErrUnavailable
	}
	if err := l.client.each(ctx, renewVerb, l.seats, l.term); err != nil {
		return "", err
	}
	l.stop()
	var parts []string
	for _, s := range l.seats {
		parts = append(parts, s.owner+s.Value)
	}
	return base64.RawURLEncoding.EncodeToString([]byte(strings.Join(parts, ","))), nil
}

// Renew extends a detached lease on the given limits, from now.
func (c *Client) Renew(ctx context.Context, sources []*Source, handle string, term time.Duration) error {
	seats, err := seatsOf(sources, handle)
	if err != nil {
		return err
	}
	return c.each(ctx, renewVerb, seats, term)
}

// Release frees a detached lease on the given limits.
func (c *Client) Release(ctx context.Context, sources []*Source, handle string) error {
	seats, err := seatsOf(sources, handle)
	if err != nil {
		return err
	}
	return c.each(ctx, releaseVerb, seats, 0)
}

var seatPattern = regexp.MustCompile(`^(\d{16}[0-9A-Za-z]{16})([0-9A-Za-z_.~%+:#-]{0,200})$`)

func seatsOf(sources []*Source, handle string) (seats []*seat, err error) {
	text, err := base64.RawURLEncoding.DecodeString(handle)
	parts := strings.Split(string(text), ",")
	for i := 0; err == nil && len(parts) == len(sources) && i < len(parts); i++ {
		if match := seatPattern.FindStringSubmatch(parts[i]); match != nil {
			seats = append(seats, &seat{Charge: Charge{sources[i], match[2]}, owner: match[1]})
		}
	}
	if len(seats) != len(sources) {
		return nil, fmt.Errorf("%.40q is %w: pass the handle as it was given", handle, ErrHandle)
	}
	return seats, nil
}

// each applies a verb to all seats in one batch.
func (c *Client) each(ctx context.Context, verb verb, seats []*seat, term time.Duration) error {
	calls := make([]*call, len(seats))
	for i, s := range seats {
		calls[i] = s.call(verb, term)
	}
	c.submit(calls...)
	for _, call := range calls {
		if err := call.wait(ctx); err != nil {
			return err
		}
		if call.answer.outcome != granted {
			return ErrLost
		}
	}
	return nil
}
