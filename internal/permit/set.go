package permit

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/limit"
)

// A Set is a list of limits that turns a call's keys into charges.
type Set struct {
	sources []*Source
	uses    [][]int  // for each source, the positions of its keys
	fields  []string // what each key is
}

// Add appends sources that are counted per the given fields, such as "tenant, phone".
func (s *Set) Add(per string, sources ...*Source) error {
	var positions []int
	for _, field := range Fields(per) {
		if !slices.Contains(s.fields, field) {
			s.fields = append(s.fields, field)
		}
		positions = append(positions, slices.Index(s.fields, field))
	}
	for _, source := range sources {
		if slices.ContainsFunc(s.sources, func(other *Source) bool { return other.name == source.name }) {
			return fmt.Errorf("limit %q is given twice: give each limit a name of its own", source.Name())
		}
		s.sources, s.uses = append(s.sources, source), append(s.uses, positions)
	}
	return nil
}

// Sources returns the limits in the order of their charges.
func (s *Set) Sources() []*Source { return s.sources }

// Keyed reports whether the limit at the given index is counted per some key.
func (s *Set) Keyed(index int) bool { return s.uses[index] != nil }

// Charges takes one key for each field, in the order in which they were first named.
func (s *Set) Charges(keys []string) ([]Charge, error) {
	if len(keys) != len(s.fields) {
		return nil, fmt.Errorf("%d keys were given for limits counted per %q: give one key for each field in per", len(keys), s.fields)
	}
	charges := make([]Charge, len(s.sources))
	for i, source := range s.sources {
		own := make([]string, 0, 4)
		for _, position := range s.uses[i] {
			own = append(own, keys[position])
		}
		charges[i] = Charge{source, limit.Value(own...)}
	}
	return charges, nil
}
