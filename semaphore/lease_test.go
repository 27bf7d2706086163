package semaphore_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/semaphore"
)

var brief = semaphore.Limit{Name: one.Name, Slots: 1, Lease: 1500 * time.Millisecond}

func TestALeaseIsRenewedUntilTheFunctionReturns(t *testing.T) {
	t.Parallel()
	rdb := redistest.New(t)
	scripts := redistest.CountScripts(rdb)
	s := open(t, rdb, brief)
	ctx, cancel := context.WithCancel(t.Context())
	expect.NoError(t, s.Run(ctx, func(_ context.Context, lease *semaphore.Lease) error {
		cancel()
		expect.Eventually(t, "it outlives its first term", func() bool { return scripts.Load() > 4 })
		expectFull(t, s)
		return lease.Context().Err()
	}))
}

func TestAHolderThatIsCutOffStopsBeforeTheNextStarts(t *testing.T) {
	t.Parallel()
	server := redistest.Real(t)
	rdb, healed := server.Client(), make(chan struct{})
	var cut atomic.Bool
	redistest.Intercept(rdb, func(send func() error) error {
		if cut.Load() {
			<-healed
		}
		return send()
	})
	err := open(t, rdb, brief).Run(t.Context(), func(ctx context.Context, first *semaphore.Lease) error {
		defer close(healed)
		cut.Store(true)
		return open(t, server.Client(), brief).Run(t.Context(), func(_ context.Context, next *semaphore.Lease) error {
			if !errors.Is(context.Cause(ctx), semaphore.ErrLost) || next.Token() <= first.Token() {
				t.Errorf("the first holder has %v and token %d, the next %d", context.Cause(ctx), first.Token(), next.Token())
			}
			return ctx.Err()
		})
	})
	if !errors.Is(err, semaphore.ErrLost) {
		t.Errorf("got %v", err)
	}
}

func TestAnEmptyRestartEndsTheLeaseAndKeepsTheWaiter(t *testing.T) {
	t.Parallel()
	server := redistest.Real(t)
	rdb := server.Client()
	s := open(t, rdb, brief)
	first := hold(t, s)
	done := enter(t.Context(), s)
	awaitLine(t, rdb, 1)
	server.Restart()
	<-first.Context().Done()
	expect.NoError(t, <-done)
	if cause, next := context.Cause(first.Context()), hold(t, s); !errors.Is(cause, semaphore.ErrLost) || next.Token() <= first.Token() {
		t.Errorf("the lease ended with %v, and token %d follows %d", cause, next.Token(), first.Token())
	}
}

func TestLeasesAreRenewedAndReleasedAtTheMemoryCap(t *testing.T) {
	rdb := redistest.Real(t).Client()
	ctx, s := t.Context(), open(t, rdb, one)
	handle := expect.Value(hold(t, s).Detach(ctx))(t)
	expect.NoError(t, rdb.ConfigSet(ctx, "maxmemory", "1").Err())
	expect.NoError(t, errors.Join(s.Renew(ctx, handle), s.Release(ctx, handle), s.Release(ctx, handle)))
	if _, err := s.TryAcquire(ctx); !errors.Is(err, semaphore.ErrUnavailable) {
		t.Errorf("a new lease: %v", err)
	}
	expect.NoError(t, rdb.ConfigSet(ctx, "maxmemory", "0").Err())
	hold(t, s)
}
