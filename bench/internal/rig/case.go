// Package rig runs benchmark cases against a real Redis and reports them as Markdown.
// It knows nothing of queues. It needs Linux.
package rig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Case is one table: its entrants are the rows and its metrics the columns.
type Case struct {
	// Name, such as "drain/plain", is what the command line selects.
	Name string
	// About says in a sentence what is measured at full size.
	About    string
	Entrants []Entrant
	Metrics  []Metric
	Targets  []Target
	// Growth, if set, turns the table on its side: it has a row for each figure that was recorded,
	// with the ratio of the second entrant's to the first's, in bold if that is above Growth.
	Growth float64
}

// An Entrant is a named row. Names that begin with "Sluice" are ours; the rest are peers.
type Entrant struct {
	Name string
	*Measure
}

func (e Entrant) ours() bool { return strings.HasPrefix(e.Name, "Sluice") }

// A Measure is one way to run a trial. Cases that share a Measure share its results.
type Measure struct {
	Run func(*Trial)
	// Node says that it needs the npm packages.
	Node bool
	// Once runs it in the first round only: it is long, and no ratio rests on it.
	Once bool
}

// A Metric is a figure that trials record.
type Metric struct {
	// Name includes the unit, as in "jobs/s".
	Name string
	// Worst reports the highest of the rounds in place of their median.
	Worst bool
}

// BestPeer as [Target.Against] compares with whichever peer did best.
const BestPeer = "the best peer"

// A Target bounds an entrant's figure, or its ratio to another's.
type Target struct {
	Metric Metric
	// Of names the entrant. The default is the case's first.
	Of string
	// Against is an entrant's name or [BestPeer]. Without it, the bound is on the figure itself.
	Against string
	// Set one of AtLeast and AtMost. With neither, the figure must be 0.
	AtLeast, AtMost float64
	// Promise marks a matter of correctness: missing it fails the command and the tests.
	Promise bool
}

var registry []Case

// Register adds cases. Call it from an init function.
func Register(cases ...Case) { registry = append(registry, cases...) }

// Select returns the cases that the filters name, or all of them if there is no filter.
// A filter is a case's whole name or, failing that, a part of it.
func Select(filters ...string) ([]Case, error) {
	if len(filters) == 0 {
		return registry, nil
	}
	chosen := map[string]bool{}
	for _, filter := range filters {
		exact := slices.ContainsFunc(registry, func(c Case) bool { return c.Name == filter })
		found := false
		for _, c := range registry {
			if c.Name == filter || !exact && strings.Contains(c.Name, filter) {
				chosen[c.Name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("no case has %q in its name: see -list, and put flags before names", filter)
		}
	}
	return slices.DeleteFunc(slices.Clone(registry), func(c Case) bool { return !chosen[c.Name] }), nil
}

// Quantile returns the value below which the share q of the values lie. There must be some.
func Quantile[T cmp.Ordered](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[min(int(q*float64(len(values))), len(values)-1)]
}
