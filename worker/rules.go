package worker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/store"
)

// A catalog holds every limit that a config declares, by its full name.
type catalog map[string]declared

type declared struct {
	rule  store.Rule
	tiers map[string]int
}

func newCatalog(c Config) (catalog, error) {
	all := catalog{}
	for i, l := range c.Limits {
		if l.Name == "" || l.Use != "" {
			return nil, fmt.Errorf("limits[%d]: a limit outside a queue needs a name, and cannot use another", i)
		}
		if err := all.declare("", l); err != nil {
			return nil, fmt.Errorf("limit %q: %w", l.Name, err)
		}
	}
	for _, q := range c.Queues {
		for _, l := range q.Limits {
			if l.Use != "" {
				continue
			}
			if err := all.declare(q.Name+"/", l); err != nil {
				return nil, fmt.Errorf("queue %q: limit %q: %w", q.Name, l.name(), err)
			}
		}
	}
	return all, nil
}

// name returns the limit's name, or makes one that stays the same when its size changes.
func (l Limit) name() string {
	if l.Name != "" {
		return l.Name
	}
	parts := []string{"hours"}
	for kind, rate := range map[string]string{"rate": l.Rate, "window": l.Window, "quota": l.Quota} {
		if _, period, _ := strings.Cut(rate, "/"); rate != "" {
			parts = []string{kind, strings.TrimSpace(period)}
		}
	}
	if l.Slots != 0 {
		parts = []string{"slots"}
	}
	parts = slices.DeleteFunc(slices.Concat(parts, l.Per, l.Types, []string{l.Count}), func(part string) bool { return part == "" })
	return strings.ReplaceAll(strings.Join(parts, "-"), "/", "-")
}

func (c catalog) declare(prefix string, l Limit) error {
	name := prefix + l.name()
	switch _, taken := c[name]; {
	case strings.Contains(l.Name, "/") || strings.HasPrefix(l.Name, "."):
		return errors.New("name: it cannot hold a slash or begin with a dot")
	case taken:
		return errors.New("name: it is used twice: give each limit its own")
	case l.Share != 0:
		return errors.New("share: it goes with use: remove it here")
	case len(l.Tiers) > 0 && len(l.Per) == 0:
		return errors.New("tiers: they list values of per: set per")
	}
	spec := limit.Spec{
		Name: name, Rate: l.Rate, Burst: l.Burst, Window: l.Window, Buckets: l.Buckets, Quota: l.Quota, Slots: l.Slots,
		Warmup: l.Warmup, Zone: l.Zone, Hours: l.Hours, Schedule: l.Schedule, Tiers: l.Tiers,
	}
	// Runs in flight count as failures until they succeed, so spacing them would slow every job.
	if store.Count(l.Count) == store.CountFailures && l.Rate != "" && l.Window == "" && l.Burst == 0 && l.Warmup == 0 {
		spec.Rate, spec.Window = "", l.Rate
	}
	parsed, err := spec.Parse()
	if err != nil {
		return err
	}
	if parsed.Adaptive = l.Adaptive; l.Adaptive && parsed.Kind != limit.Rate {
		return errors.New("adaptive: only a rate can adapt: remove it, or use rate")
	}
	for i, tier := range l.Tiers {
		for _, key := range tier.Keys {
			if strings.Count(key, "|") < len(l.Per)-1 {
				return fmt.Errorf("tiers[%d].keys: %q would match no job: give a value for each field, as %q", i, key, strings.Join(l.Per, "|"))
			}
		}
	}
	rule, err := l.applyTo(store.Rule{Limit: parsed, Count: store.CountCost})
	c[name] = declared{rule: rule, tiers: limit.TierSizes(l.Tiers, len(l.Per))}
	return err
}

// applyTo sets the fields that say which jobs a rule counts, and how.
func (l Limit) applyTo(r store.Rule) (store.Rule, error) {
	if len(l.Per) > 0 {
		r.Per = l.Per
	}
	if r.Types = nil; len(l.Types) > 0 {
		r.Types = slices.Compact(slices.Sorted(slices.Values(l.Types)))
	}
	r.Count = cmp.Or(store.Count(l.Count), r.Count)
	switch {
	case slices.ContainsFunc(r.Per, func(name string) bool { return !isField(name) }):
		return r, fmt.Errorf("per: %q is not a list of fields: give names such as [signature, phone]", r.Per)
	case slices.Contains(r.Types, ""):
		return r, errors.New("types: one is empty: list job types")
	case r.Count != store.CountCost && r.Count != store.CountJobs && r.Count != store.CountFailures:
		return r, fmt.Errorf("count: %q is unknown: use cost, jobs or failures", r.Count)
	case r.Count == store.CountFailures && r.Kind != limit.Window && r.Kind != limit.Quota:
		return r, errors.New("count: failures are counted by a window, a quota, or a rate without burst and warmup")
	case r.Period == 0:
		r.Count = store.CountJobs // a job takes one slot, whatever it costs
	}
	return r, nil
}

// rulesOf returns the rules of a queue, with their tiers.
func (c catalog) rulesOf(q Queue) ([]store.Rule, store.Tiers, error) {
	var rules []store.Rule
	tiers := store.Tiers{}
	for _, l := range q.Limits {
		all := []declared{c[q.Name+"/"+l.name()]}
		if l.Use != "" {
			var err error
			if all, err = c.use(q.Name, l); err != nil {
				return nil, nil, fmt.Errorf("queue %q: use %q: %w", q.Name, l.Use, err)
			}
		}
		for _, d := range all {
			if slices.ContainsFunc(rules, func(r store.Rule) bool { return r.Name == d.rule.Name }) {
				return nil, nil, fmt.Errorf("queue %q: limit %q is applied twice: keep one", q.Name, d.rule.Name)
			}
			// Metrics, overrides and slow-downs name a limit as its queue knows it.
			short := limit.ShortName(q.Name, d.rule.Name)
			if slices.ContainsFunc(rules, func(r store.Rule) bool { return limit.ShortName(q.Name, r.Name) == short }) {
				return nil, nil, fmt.Errorf("queue %q: its own limit and one that it uses are both named %q: rename one", q.Name, short)
			}
			if i := slices.IndexFunc(rules, func(r store.Rule) bool { return shareAType(r, d.rule) && !r.OpensWith(d.rule.Limit) }); i >= 0 {
				return nil, nil, fmt.Errorf(`queue %q: limits %q and %q are never open at once, and a job needs both: `+
					`put the ranges in one limit, as hours: "08:00-12:00, 14:00-22:00"`, q.Name, rules[i].Name, d.rule.Name)
			}
			if rules = append(rules, d.rule); d.rule.Tiers != "" && d.rule.ShareOf == "" {
				tiers[d.rule.TiersKey()] = d.tiers
			}
		}
	}
	return rules, tiers, nil
}

// shareAType reports whether some job would face both rules.
func shareAType(a, b store.Rule) bool {
	return a.Types == nil || b.Types == nil || slices.ContainsFunc(a.Types, func(t string) bool { return slices.Contains(b.Types, t) })
}

// use returns the shared limit and, if the queue has a share of it, a smaller one of its own.
func (c catalog) use(queue string, l Limit) ([]declared, error) {
	shared, found := c[l.Use]
	bare := Limit{Name: l.Name, Use: l.Use, Share: l.Share, Per: l.Per, Types: l.Types, Count: l.Count}
	switch {
	case !found:
		return nil, fmt.Errorf("this config has no such limit: declare it here too, or use one of %q", slices.Sorted(maps.Keys(c)))
	case !reflect.DeepEqual(l, bare):
		return nil, errors.New("the limit's owner sets its size: beside use, give only share, per, types and count")
	case len(l.Per) > 0 && len(l.Per) != len(shared.rule.Per):
		return nil, fmt.Errorf("per: the limit is counted per %q: name as many fields, or none", shared.rule.Per)
	case l.Share != 0 && !(l.Share >= limit.MinShare && l.Share <= 1):
		return nil, fmt.Errorf("share: %v is out of range: give a fraction from %v to 1, such as 0.3", l.Share, limit.MinShare)
	}
	var err error
	if shared.rule, err = l.applyTo(shared.rule); err != nil || l.Share == 0 {
		return []declared{shared}, err
	}
	own := shared.rule
	own.Name, own.ShareOf, own.Share = queue+"/share of "+strings.ReplaceAll(l.Use, "/", ":"), l.Use, l.Share
	if own.Kind != limit.Rate && float64(own.Size)*l.Share+1e-9 < 1 {
		return nil, fmt.Errorf("share: %v of %d is less than one: raise the share", l.Share, own.Size)
	}
	return []declared{shared, {rule: own}}, nil
}
