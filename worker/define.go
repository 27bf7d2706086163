package worker

import (
	"context"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/store"
)

// define publishes the limits that belong to no queue and that no queue uses.
// The others go with the policies, and so follow a rollout as those do.
func (w *Worker) define(ctx context.Context) error {
	limits, tiers := w.unusedLimits()
	return store.Define(ctx, w.rdb, limits, tiers)
}

// redefine publishes them again if Redis has come back empty, which can happen between two calls.
func (w *Worker) redefine(ctx context.Context) error {
	limits, tiers := w.unusedLimits()
	if len(limits) == 0 {
		return nil
	}
	if defined, err := store.Defined(ctx, w.rdb, limits[0].Name); defined || err != nil {
		return err
	}
	return store.Define(ctx, w.rdb, limits, tiers)
}

func (w *Worker) unusedLimits() ([]limit.Limit, store.Tiers) {
	used := map[string]bool{}
	for _, policy := range w.setup.policies {
		for _, r := range policy.Rules {
			used[r.Name] = true
		}
	}
	var limits []limit.Limit
	tiers := store.Tiers{}
	for _, l := range w.setup.Limits {
		if d := w.setup.catalog[l.Name]; !used[l.Name] {
			limits, tiers[d.rule.TiersKey()] = append(limits, d.rule.Definition()), d.tiers
		}
	}
	return limits, tiers
}
