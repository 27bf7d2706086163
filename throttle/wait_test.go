package throttle_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/throttle"
)

// pace lets each limiter's callers wait, and checks that no period can hold more than
// size starts. A start lies between its decision's Start and the earlier of Latest and
// the moment when the caller runs again.
func pace(t *testing.T, size int, period time.Duration, callers int, limiters ...*throttle.Limiter) {
	var mu sync.Mutex
	var starts []time.Time
	var group sync.WaitGroup
	for i := range callers {
		group.Go(func() {
			d, err := limiters[i%len(limiters)].WaitWithin(t.Context(), hour, fmt.Sprint(i))
			now := time.Now()
			if err != nil || !d.Allowed || now.Before(d.Start) || d.Latest.Before(d.Start) {
				t.Errorf("at %s: %+v, %v", now, d, err)
			}
			mu.Lock()
			defer mu.Unlock()
			starts = append(starts, slices.MinFunc([]time.Time{now, d.Latest}, time.Time.Compare))
		})
	}
	group.Wait()
	slices.SortFunc(starts, time.Time.Compare)
	for i := size; i < len(starts); i++ {
		if span := starts[i].Sub(starts[i-size]); span < period {
			t.Fatalf("%d starts within %s", size+1, span)
		}
	}
}

var perUser = throttle.Limit{Name: "user", Window: "10/h", Per: "user"}

func TestWait(t *testing.T) {
	redistest.Conform(t, map[string]func(*testing.T, *redis.Client){
		"no period holds too many": func(t *testing.T, rdb *redis.Client) {
			for _, l := range []throttle.Limit{{Name: "rate", Rate: "20/300ms"}, {Name: "window", Window: "20/300ms"}} {
				pace(t, 20, 300*ms, 50, open(t, rdb, l, perUser), open(t, rdb, l, perUser))
			}
		},
		"a raised limit wakes the waiters": func(t *testing.T, rdb *redis.Client) {
			scripts := redistest.CountScripts(rdb)
			limiter := open(t, rdb, throttle.Limit{Name: "slow", Rate: "1/day"})
			drain(t, limiter, 1)
			done := make(chan error)
			go func() { done <- limiter.Wait(t.Context()) }()
			expect.Eventually(t, "the waiter is refused", func() bool { return scripts.Load() > 1 })
			expect.NoError(t, throttle.Control(rdb, "slow").SetSize(t.Context(), throttle.Override{Size: 1_000_000}))
			expect.NoError(t, <-done)
		},
		"a wait that would be too long is refused at once": func(t *testing.T, rdb *redis.Client) {
			limiter := open(t, rdb, throttle.Limit{Name: "slow", Rate: "1/day"})
			drain(t, limiter, 1)
			ctx, cancel := context.WithTimeout(t.Context(), hour)
			defer cancel()
			if refused, ok := errors.AsType[*throttle.RefusedError](limiter.Wait(ctx)); !ok || refused.RetryAfter.Round(hour) != 24*hour {
				t.Errorf("got %v", refused)
			}
		},
	})
}

func TestWaitersBeyondTheBoundAreRefused(t *testing.T) {
	limiter := open(t, redistest.New(t), throttle.Limit{Name: "slow", Rate: "1/h"})
	drain(t, limiter, 1)
	ctx, cancel := context.WithCancel(t.Context())
	results := make(chan error)
	for range 10 {
		go func() {
			d, err := limiter.WaitWithin(ctx, 210*time.Minute)
			results <- errors.Join(err, d.Err())
		}()
	}
	for i := range 10 {
		if i == 7 {
			cancel()
		}
		if err := <-results; errors.Is(err, context.Canceled) != (i >= 7) || err == nil {
			t.Errorf("result %d: %v", i, err)
		}
	}
	cancel()
}

func TestWaitersGoInOrderAndCostRedisLittle(t *testing.T) {
	t.Parallel()
	rdb := redistest.New(t)
	scripts := redistest.CountScripts(rdb)
	limiter, controls := open(t, rdb, throttle.Limit{Name: "all", Window: "3/h"}, perUser), throttle.Control(rdb, "all")
	drain(t, limiter, 2, "first")
	costly := make(chan error)
	go func() { costly <- limiter.Cost(3).Wait(t.Context(), "costly") }()
	expect.Eventually(t, "the costly call asks again", func() bool { return scripts.Load() > 3 })

	ctx, cancel := context.WithCancel(t.Context())
	var cheap sync.WaitGroup
	for i := range 1000 {
		cheap.Go(func() {
			if err := limiter.Wait(ctx, fmt.Sprint(i)); !errors.Is(err, context.Canceled) {
				t.Errorf("a cheap call behind a costly one got %v", err)
			}
		})
	}
	expect.Eventually(t, "it asks once more", func() bool { return scripts.Load() > 4 })
	expect.NoError(t, controls.SetSize(t.Context(), throttle.Override{Size: 5}))
	expect.NoError(t, <-costly)
	cancel()
	cheap.Wait()
	if n := scripts.Load(); n > 50 {
		t.Errorf("1,000 waiters ran %d scripts", n)
	}
}

func TestAPermitThatComesTooLateIsNotUsed(t *testing.T) {
	rdb := redistest.New(t)
	limiter := open(t, rdb, throttle.Limit{Name: "test", Window: "1/10s"}) // a start may be 100 ms late
	expect.Value(limiter.Peek(t.Context()))(t)
	var stalled atomic.Bool
	var resumed time.Time
	redistest.Intercept(rdb, func(send func() error) error {
		err := send()
		if err == nil && !stalled.Swap(true) {
			time.Sleep(200 * ms)
			resumed = time.Now()
		}
		return err
	})
	if d := expect.Value(limiter.WaitWithin(t.Context(), 5*s))(t); !d.Allowed || !d.Latest.After(resumed) {
		t.Errorf("the reply came at %s, and led to %+v", resumed, d)
	}
}

func TestADistantCallerStillStarts(t *testing.T) {
	t.Parallel()
	near, far := redistest.Real(t), 30*ms // three times what a start may be late
	rdb := near.Client()
	redistest.Intercept(rdb, func(send func() error) error {
		time.Sleep(far / 2)
		defer time.Sleep(far / 2)
		return send()
	})
	l := throttle.Limit{Name: "rate", Rate: "40/s"}
	pace(t, 40, s, 70, open(t, rdb, l, perUser), open(t, near.Client(), l, perUser))
}

func TestACancelledCallGivesItsPermitBack(t *testing.T) {
	rdb := redistest.New(t)
	ctx, cancel := context.WithCancel(t.Context())
	gone := make(chan struct{})
	redistest.Intercept(rdb, func(send func() error) error {
		cancel()
		<-gone
		return send()
	})
	scripts := redistest.CountScripts(rdb)
	limiter := open(t, rdb, throttle.Limit{Name: "test", Window: "1/h"})
	if err := limiter.Wait(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	close(gone)
	expect.Eventually(t, "the grant is followed by a refund", func() bool { return scripts.Load() == 2 })
	wantCount(t, "permits", drain(t, limiter, 2), 1)
}
