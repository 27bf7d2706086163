package worker

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/store"
)

var errNoPolicy = errors.New("the queue's policy is missing from Redis")

// keepHouse tends the queue, and keeps the right policy in force, until ctx ends.
func (p *pool) keepHouse(ctx context.Context) {
	if groups, err := p.queue.OtherGroups(ctx); err == nil && len(groups) > 0 {
		p.log.Warn("tasks in asynq groups are left alone: only a stock server can aggregate them", "groups", groups)
	}
	breakers := breakerLog{queue: p.queue, log: p.log}
	for wait := tick; sleep(ctx, wait, p.tendSignal); {
		tended, err := p.tend(ctx)
		if err == nil {
			err = breakers.update(ctx, tended.Tripped)
		}
		p.report(ctx, err)
		if wait = tick; tended.More {
			wait = time.Millisecond
		}
	}
}

// tend does a share of the housekeeping, and follows or publishes the policy.
func (p *pool) tend(ctx context.Context) (store.Tended, error) {
	sent := time.Now()
	tended, err := p.tender.Tend(ctx, max(p.lease, 3*tick))
	if err != nil {
		return store.Tended{}, err
	}
	p.observe(sent, tended.Now)
	p.workers.Store(int64(tended.Workers))
	if known := p.policy.Load(); !tended.Elected && known != nil && known.Version == tended.Version {
		return tended, nil
	}
	current, err := p.queue.Policy(ctx)
	if err != nil {
		return store.Tended{}, err
	}
	if (tended.Elected || current.Version == "") && current.Version == tended.Version {
		if err := p.queue.Publish(ctx, p.proposal, current); err != nil && !errors.Is(err, store.ErrStale) {
			return store.Tended{}, err
		}
	}
	tended.More = true
	return tended, p.reload(ctx)
}

// reload reads the policy in force. Without one, nothing may start.
func (p *pool) reload(ctx context.Context) error {
	policy, err := p.queue.Policy(ctx)
	if err != nil {
		return err
	}
	if policy.Version == "" {
		p.tendSignal.raise()
		return errNoPolicy
	}
	if old := p.policy.Swap(policy); old == nil || old.Version != policy.Version {
		if !p.proposal.Is(policy) {
			p.log.Info("applying the policy of a newer config, which another worker has published")
		} else if old != nil {
			p.log.Info("this worker's policy is in force")
		}
	}
	return nil
}

// finishPulls takes over cancellations by filter whose callers have gone, until ctx ends.
func (p *pool) finishPulls(ctx context.Context) {
	for sleep(ctx, store.PullLease/2, nil) {
		began := time.Now()
		switch n, err := p.queue.AdoptPulls(ctx); {
		case err != nil:
			p.log.Debug("could not finish a cancellation", "error", err) // the steps report Redis's absence
		case n > 0:
			p.log.Info("finished a cancellation that its caller had left", "took", time.Since(began))
		}
	}
}
