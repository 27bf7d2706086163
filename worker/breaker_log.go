package worker

import (
	"context"
	"log/slog"
	"time"

	"github.com/sluice/sluice/internal/store"
)

// restPerBreaker spaces the readings of a long list, which every worker asks Redis for.
const restPerBreaker = 10 * time.Millisecond

// maxCounted is how many breakers the log counts.
const maxCounted = 1000

// A breakerLog tells the log when a queue's breakers open and close. One that ramps has
// not closed yet. Keys are counted and not named, as they may be many, or personal.
type breakerLog struct {
	queue *store.Queue
	log   *slog.Logger

	whole bool // the queue's own breaker is not closed
	keys  int  // nor are so many of its keys'
	next  time.Time
}

// update asks Redis only if some breaker has tripped.
func (b *breakerLog) update(ctx context.Context, tripped bool) (err error) {
	var all []store.BreakerState
	if tripped {
		if time.Now().Before(b.next) {
			return nil
		}
		if all, err = b.queue.Breakers(ctx, maxCounted); err != nil {
			return err
		}
		b.next = time.Now().Add(time.Duration(len(all)) * restPerBreaker)
	}
	whole, keys := len(all) > 0 && all[0].Queue, len(all)
	if whole {
		keys--
	}
	switch {
	case whole && !b.whole:
		b.log.Warn("the queue's breaker has opened: jobs wait while one at a time probes the provider")
	case !whole && b.whole:
		b.log.Info("the queue's breaker has closed")
	}
	switch {
	case keys > b.keys:
		b.log.Warn("a key's breaker has opened: its jobs wait while one at a time probes the provider", "open", keys)
	case keys < b.keys:
		b.log.Info("a key's breaker has closed", "open", keys)
	}
	b.whole, b.keys = whole, keys
	return nil
}
