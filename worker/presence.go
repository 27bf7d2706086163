package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/store"
)

// presenceLife is how long asynq's tools show a worker after its last heartbeat.
const presenceLife = 10 * time.Second

// join checks that Redis is fit for use, and publishes the config's policies.
func (w *Worker) join(ctx context.Context, schedulers []*scheduler) error {
	for i, p := range w.pools {
		if _, err := p.queue.Policy(ctx); err != nil {
			return fmt.Errorf("reading queue %q from Redis: %w", p.queue.Name(), err)
		}
		// On Cluster, each queue may have a server of its own.
		if _, cluster := w.rdb.(*redis.ClusterClient); i == 0 || cluster {
			if err := w.checkEviction(ctx, p.queue); err != nil {
				return err
			}
		}
	}
	if err := w.beat(ctx); err != nil {
		return fmt.Errorf("joining asynq's servers in Redis: %w", err)
	}
	for _, p := range w.pools {
		if _, err := p.tend(ctx); err != nil {
			return fmt.Errorf("publishing the policy of queue %q: %w", p.queue.Name(), err)
		}
	}
	for _, s := range schedulers {
		if err := s.start(ctx); err != nil {
			return err
		}
	}
	return w.define(ctx)
}

func (w *Worker) checkEviction(ctx context.Context, q *store.Queue) error {
	if w.setup.AllowEviction {
		return nil
	}
	policy, err := q.Eviction(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether Redis evicts keys: allow this user INFO, or set allow_eviction: %w", err)
	}
	if policy != "" {
		return fmt.Errorf("this Redis has a memory cap with the policy %s, so it may drop jobs and forget limits: "+
			"set maxmemory-policy to noeviction, or accept the risk with allow_eviction", policy)
	}
	return nil
}

// showPresence keeps the worker listed among asynq's servers.
func (w *Worker) showPresence(ctx context.Context) {
	for sleep(ctx, tick, nil) {
		err := w.beat(ctx)
		if err == nil {
			err = w.redefine(ctx)
		}
		if err != nil {
			w.log.Debug("heartbeat failed", "error", err) // the pools report Redis's absence
		}
	}
}

// beat also makes pools stand by while a stock server, which heeds no limit, reads their queue.
func (w *Worker) beat(ctx context.Context) error {
	stock, err := store.StockServers(ctx, w.rdb)
	if err != nil {
		return err
	}
	var running []store.Running
	for _, p := range w.pools {
		p.standBy(stock[p.queue.Name()])
		running = p.appendRunning(running)
	}
	if err := w.server.Beat(ctx, running, presenceLife); !redis.IsOOMError(err) {
		return err
	}
	return nil // a full Redis needs workers most
}

// leave removes what would otherwise expire by itself.
func (w *Worker) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastCall)
	defer cancel()
	err := w.server.Leave(ctx)
	for _, p := range w.pools {
		if err == nil {
			err = errors.Join(p.tender.Withdraw(ctx), p.closeSessions(ctx))
		}
	}
	if err != nil {
		w.log.Warn("could not sign off in Redis: the worker's records will expire", "error", err)
	}
}
