package worker

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/store"
)

// takeIn moves jobs into their lanes as they come due, and recovers abandoned ones,
// until ctx ends. Each step says when that is next needed.
func (p *pool) takeIn(ctx context.Context) {
	for {
		select {
		case <-p.intakeSignal:
		case <-ctx.Done():
			return
		}
		p.takeAll(ctx)
	}
}

func (p *pool) takeAll(ctx context.Context) {
	p.intakeMu.Lock()
	defer p.intakeMu.Unlock()
	for more := true; more && !p.standingBy(); {
		var err error
		if more, err = p.takeBatch(ctx); errors.Is(err, store.ErrStale) {
			err = p.reload(ctx)
			more = err == nil
		}
		if err != nil {
			p.report(ctx, err)
			sleep(ctx, tick/10, nil)
		}
	}
}

// takeBatch reports whether there was anything to take.
func (p *pool) takeBatch(ctx context.Context) (bool, error) {
	policy := p.policy.Load()
	taken, err := p.queue.Intake(ctx, policy)
	if err != nil {
		return false, err
	}
	if len(taken.Abandoned) > 0 {
		err = p.recover(ctx, policy, taken.Abandoned)
	}
	found := taken.Sorted+len(taken.Abandoned) > 0
	if found {
		p.stepWithin(0)
	}
	return found && err == nil, err
}

func (p *pool) recover(ctx context.Context, policy *store.Policy, claims []*store.Claim) error {
	bounds, _ := p.clock.read()
	outcomes := make([]*store.Outcome, len(claims))
	for i, c := range claims {
		outcomes[i] = p.abandoned(c, bounds.low)
	}
	n, err := p.queue.Recover(ctx, policy, bounds.low, outcomes)
	if n > 0 {
		p.metrics.outcomes[recovered].Add(float64(n))
		p.log.Warn("recovered jobs whose worker stopped renewing their leases", "jobs", n)
	}
	return err
}

// watchTimeout is how long one blocking call lasts, and so how long it can delay shutdown.
const watchTimeout = 200 * time.Millisecond

// newWatchers returns a token for each connection that may block on a queue's pending
// list. Most of the client's pool is left for other calls.
func newWatchers(rdb redis.UniversalClient) chan struct{} {
	n := 4
	if client, ok := rdb.(*redis.Client); ok {
		n = min(n, client.Options().PoolSize/4)
	}
	return make(chan struct{}, n)
}

// watchPending notices tasks from stock clients at once, until ctx ends. With more
// queues than watchers, quiet queues take turns, and the tick covers the rest.
func (p *pool) watchPending(ctx context.Context, watchers chan struct{}) {
	for {
		select {
		case watchers <- struct{}{}:
		case <-ctx.Done():
			return
		}
		err := p.watchWhileBusy(ctx)
		<-watchers
		if err != nil || p.standingBy() {
			sleep(ctx, tick, nil) // the steps report trouble
		}
	}
}

func (p *pool) watchWhileBusy(ctx context.Context) error {
	for quiet := 0; quiet < int(tick/watchTimeout) && !p.standingBy(); {
		found, err := p.queue.AwaitPending(ctx, watchTimeout)
		if err != nil {
			return err
		}
		if quiet++; found {
			quiet = 0
			p.takeAll(ctx)
		}
	}
	return nil
}
