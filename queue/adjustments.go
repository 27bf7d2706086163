package queue

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/store"
)

// addAdjustments lists the paused keys, overrides and holds.
func (c *Client) addAdjustments(ctx context.Context, o *Overview, p *store.Policy) error {
	o.PausedKeys, o.Overrides, o.Holds = []string{}, []Adjustment{}, []Adjustment{}
	names := []string{store.QueueSwitch(o.Queue), store.KeySwitch(o.Queue)}
	builtIn := len(names)
	for _, r := range p.Rules {
		names = append(names, r.Name)
	}
	adjusted, err := store.Adjusted(ctx, c.rdb, names)
	if err != nil {
		return err
	}
	for i, name := range names {
		if !adjusted[i] {
			continue
		}
		l, short := limit.Control(c.rdb, name), ""
		if i >= builtIn {
			short = limit.ShortName(o.Queue, name)
		}
		sizes, err := adjustments(ctx, short, l.Sizes)
		if err != nil {
			return err
		}
		holds, err := adjustments(ctx, short, l.Holds)
		if err != nil {
			return err
		}
		if o.Holds = append(o.Holds, holds...); i >= builtIn {
			o.Overrides = append(o.Overrides, sizes...)
			continue
		}
		for _, paused := range sizes {
			o.PausedKeys = append(o.PausedKeys, append(paused.Key, "")[0])
		}
	}
	o.Overrides, o.Holds = o.Overrides[:min(len(o.Overrides), MaxListed)], o.Holds[:min(len(o.Holds), MaxListed)]
	return nil
}

// adjustments reads the first page of a listing, which is all of any but a very long one.
func adjustments(ctx context.Context, name string, list func(context.Context, uint64) ([]limit.Entry, uint64, error)) ([]Adjustment, error) {
	page, _, err := list(ctx, 0)
	slices.SortFunc(page, func(a, b limit.Entry) int { return slices.Compare(a.Key, b.Key) })
	var all []Adjustment
	for _, entry := range page[:min(len(page), MaxListed)] {
		all = append(all, Adjustment{Target{name, entry.Key}, entry.Size, entry.Until})
	}
	return all, err
}
