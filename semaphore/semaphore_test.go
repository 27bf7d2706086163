package semaphore_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/permit/permittest"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/semaphore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var one = semaphore.Limit{Name: "q/one", Slots: 1, Lease: time.Minute}

func open(t *testing.T, rdb redis.UniversalClient, l semaphore.Limit) *semaphore.Semaphore {
	t.Helper()
	return expect.Value(semaphore.New(rdb, l))(t)
}

// hold takes a slot until the test ends, at the latest.
func hold(t *testing.T, s *semaphore.Semaphore, keys ...string) *semaphore.Lease {
	t.Helper()
	lease := expect.Value(s.TryAcquire(t.Context(), keys...))(t)
	t.Cleanup(func() { _ = lease.Release(t.Context()) })
	return lease
}

func expectFull(t *testing.T, s *semaphore.Semaphore, keys ...string) {
	t.Helper()
	if _, err := s.TryAcquire(t.Context(), keys...); !errors.Is(err, semaphore.ErrFull) {
		t.Fatalf("got %v, want no free slot", err)
	}
}

func awaitLine(t *testing.T, rdb redis.UniversalClient, length int) {
	t.Helper()
	expect.Eventually(t, "the line has its length", func() bool {
		return rdb.ZCard(t.Context(), limit.Key(one.Name)+":line:").Val() == int64(length)
	})
}

// enter runs an empty function in the background.
func enter(ctx context.Context, s *semaphore.Semaphore) <-chan error {
	done := make(chan error, 1)
	go func() { done <- s.Run(ctx, func(context.Context, *semaphore.Lease) error { return nil }) }()
	return done
}

// contend has callers on three semaphores take turns, and checks that no more than most
// hold at once.
func contend(t *testing.T, rdb redis.UniversalClient, l semaphore.Limit, most int64) {
	var holders atomic.Int64
	var callers sync.WaitGroup
	for range 3 {
		s := open(t, rdb, l)
		for range 8 {
			callers.Go(func() {
				if err := s.Run(t.Context(), func(context.Context, *semaphore.Lease) error {
					defer holders.Add(-1)
					if n := holders.Add(1); n > most {
						t.Errorf("%d hold at once", n)
					}
					time.Sleep(2 * time.Millisecond)
					return nil
				}); err != nil {
					t.Error(err)
				}
			})
		}
	}
	callers.Wait()
	if free, slots, err := open(t, rdb, l).Free(t.Context()); err != nil || free != slots || int64(slots) != most {
		t.Errorf("afterwards %d of %d slots are free: %v", free, slots, err)
	}
}

func TestSemaphore(t *testing.T) {
	redistest.Conform(t, map[string]func(*testing.T, *redis.Client){
		"holders never outnumber slots": func(t *testing.T, rdb *redis.Client) {
			contend(t, rdb, semaphore.Limit{Name: "two", Slots: 2, Lease: time.Minute}, 2)
		},
		"nor when scripts are resent": func(t *testing.T, rdb *redis.Client) {
			redistest.Resend(rdb)
			contend(t, rdb, semaphore.Limit{Name: "two", Slots: 2, Lease: time.Minute}, 2)
		},
		"nor a share of them": func(t *testing.T, rdb *redis.Client) {
			permittest.Publish(t, rdb, limit.Spec{Name: "exports/running", Slots: 4})
			contend(t, rdb, semaphore.Limit{Use: "exports/running", Share: 0.5, Lease: time.Minute}, 2)
		},
		"a second release frees nothing": func(t *testing.T, rdb *redis.Client) {
			s := open(t, rdb, semaphore.Limit{Name: "user", Slots: 1, Per: "user"})
			first := hold(t, s, "a")
			hold(t, s, "b")
			expect.NoError(t, first.Release(t.Context()))
			hold(t, s, "a")
			expect.NoError(t, first.Release(t.Context()))
			expectFull(t, s, "a")
		},
		"waiters go in order of arrival, with rising tokens": func(t *testing.T, rdb *redis.Client) {
			first := hold(t, open(t, rdb, one))
			order, tokens := make(chan int, 6), []int64{first.Token()}
			var waiters sync.WaitGroup
			for i := range cap(order) {
				s := open(t, rdb, one)
				waiters.Go(func() {
					if err := s.Run(t.Context(), func(_ context.Context, lease *semaphore.Lease) error {
						tokens = append(tokens, lease.Token())
						order <- i
						return nil
					}); err != nil {
						t.Error(err)
					}
				})
				awaitLine(t, rdb, i+1)
			}
			expect.NoError(t, first.Release(t.Context()))
			waiters.Wait()
			for want := range cap(order) {
				if got := <-order; got != want {
					t.Errorf("waiter %d came in place %d", got, want)
				}
			}
			if !slices.IsSorted(tokens) || len(slices.Compact(tokens)) != 7 {
				t.Errorf("tokens: %v", tokens)
			}
		},
		"a waiter that gives up leaves the line": func(t *testing.T, rdb *redis.Client) {
			s := open(t, rdb, one)
			first := hold(t, s)
			ctx, cancel := context.WithCancel(t.Context())
			done := enter(ctx, s)
			awaitLine(t, rdb, 1)
			cancel()
			if err := <-done; !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			awaitLine(t, rdb, 0)
			expect.NoError(t, first.Release(t.Context()))
			hold(t, s)
		},
		"a dead waiter delays the line only briefly": func(t *testing.T, rdb *redis.Client) {
			s, dying := open(t, rdb, semaphore.Limit{Name: one.Name, Slots: 1, Lease: time.Hour}), redis.NewClient(&redis.Options{Addr: rdb.Options().Addr})
			first := hold(t, s)
			dead := enter(t.Context(), open(t, dying, semaphore.Limit{Name: one.Name, Slots: 1, Lease: time.Hour}))
			awaitLine(t, rdb, 1)
			expect.NoError(t, dying.Close())
			if <-dead == nil {
				t.Error("a waiter without a connection got a slot")
			}
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			alive := enter(ctx, s)
			awaitLine(t, rdb, 2)
			expect.NoError(t, first.Release(t.Context()))
			expect.NoError(t, <-alive)
		},
		"more slots wake the waiters": func(t *testing.T, rdb *redis.Client) {
			s := open(t, rdb, one)
			hold(t, s)
			done := enter(t.Context(), s)
			awaitLine(t, rdb, 1)
			expect.NoError(t, semaphore.Control(rdb, one.Name).SetSize(t.Context(), semaphore.Override{Size: 2}))
			expect.NoError(t, <-done)
		},
		"a panic releases the slot": func(t *testing.T, rdb *redis.Client) {
			s := open(t, rdb, one)
			defer func() { _ = recover(); hold(t, s) }()
			_ = s.Run(t.Context(), func(context.Context, *semaphore.Lease) error { panic("boom") })
		},
	})
}

func TestSemaphoreOnCluster(t *testing.T) {
	t.Parallel()
	contend(t, redistest.Cluster(t), semaphore.Limit{Name: "two", Slots: 2, Lease: time.Minute}, 2)
}

func TestAcquireAndReleaseAreOneRoundTripEach(t *testing.T) {
	rdb := redistest.New(t)
	scripts := redistest.CountScripts(rdb)
	expect.NoError(t, <-enter(t.Context(), open(t, rdb, one)))
	if n := scripts.Load(); n != 2 {
		t.Errorf("%d scripts", n)
	}
}

func TestASlotIsHandedOverWithoutAsking(t *testing.T) {
	server := redistest.Real(t)
	rdb, waiting := server.Client(), server.Client()
	scripts := redistest.CountScripts(waiting)
	first, s := hold(t, open(t, rdb, one)), open(t, waiting, one)
	errAsked := errors.New("the waiter asked")
	var muted atomic.Bool
	redistest.Intercept(waiting, func(send func() error) error {
		if muted.Load() {
			return errAsked
		}
		return send()
	})
	done := enter(t.Context(), s)
	expect.Eventually(t, "the waiter has subscribed, and asked again", func() bool {
		return scripts.Load() > 1 && len(rdb.PubSubChannels(t.Context(), "*").Val()) == 1
	})
	muted.Store(true)
	expect.NoError(t, first.Release(t.Context()))
	expect.NoError(t, <-done)
}

func TestAHandleWorksInAnotherProcess(t *testing.T) {
	rdb, clock := redistest.Frozen(t)
	l := semaphore.Limit{Name: "user", Slots: 1, Per: "user"}
	ctx, here, there := t.Context(), open(t, rdb, l), open(t, rdb, l)
	detach := func() string {
		return expect.Value(expect.Value(here.Acquire(ctx, "a/b c"))(t).Detach(ctx))(t)
	}
	first := detach()
	clock.Advance(9 * time.Second)
	expect.NoError(t, there.Renew(ctx, first))
	clock.Advance(9 * time.Second)
	expectFull(t, here, "a/b c")

	clock.Advance(time.Second)
	second := detach()
	if err := there.Renew(ctx, first); !errors.Is(err, semaphore.ErrLost) {
		t.Errorf("renewing an expired lease: %v", err)
	}
	expect.NoError(t, there.Release(ctx, first))
	expectFull(t, here, "a/b c")
	expect.NoError(t, there.Release(ctx, second))
	detach()

	for _, handle := range []string{"", "nonsense", second + "!", second[:20]} {
		if err := there.Release(ctx, handle); !errors.Is(err, semaphore.ErrHandle) {
			t.Errorf("handle %q: %v", handle, err)
		}
	}
	clock.Advance(25 * time.Hour)
	if keys := rdb.Keys(ctx, "*").Val(); len(keys) > 0 {
		t.Errorf("left behind: %v", keys)
	}
}

func TestBadLimitsNameTheField(t *testing.T) {
	rdb := redistest.New(t)
	for want, l := range map[string]semaphore.Limit{
		"slots: give a number":   {Name: "a"},
		"slots: -1":              {Name: "a", Slots: -1},
		"lease: 10ns is too":     {Name: "a", Slots: 1, Lease: 10},
		"use: the limit is defi": {Use: "q/a", Slots: 1},
	} {
		if _, err := semaphore.New(rdb, l); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	permittest.Publish(t, rdb, limit.Spec{Name: "q/rate", Rate: "1/s"})
	for use, want := range map[string]error{"q/rate": semaphore.ErrUnsuitable, "q/none": semaphore.ErrUndefined} {
		if _, err := open(t, rdb, semaphore.Limit{Use: use}).Acquire(t.Context()); !errors.Is(err, want) {
			t.Errorf("use %s: %v", use, err)
		}
	}
}
