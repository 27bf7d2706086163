package permit

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/limit"
)

// RateSpec has the fields of throttle.Limit, which converts to it.
type RateSpec struct {
	Name     string
	Per      string
	Rate     string
	Burst    int
	Warmup   time.Duration
	Window   string
	Buckets  int
	Quota    string
	Zone     string
	Hours    string
	Schedule []limit.Span
	Use      string
	Share    float64
}

// SlotSpec has the fields of semaphore.Limit, which converts to it.
type SlotSpec struct {
	Name     string
	Per      string
	Slots    int
	Lease    time.Duration
	Zone     string
	Hours    string
	Schedule []limit.Span
	Use      string
	Share    float64
}

// Sources checks the spec, and returns what to charge for it.
func (s RateSpec) Sources() ([]*Source, error) {
	if s.Use == "" && s.Rate+s.Window+s.Quota+s.Hours == "" {
		return nil, fmt.Errorf("limit %q: give one of rate, window, quota, hours or use", s.Name)
	}
	return sources(limit.Spec{
		Name: s.Name, Rate: s.Rate, Burst: s.Burst, Warmup: s.Warmup, Window: s.Window, Buckets: s.Buckets,
		Quota: s.Quota, Zone: s.Zone, Hours: s.Hours, Schedule: s.Schedule,
	}, s.Use, s.Share, s.Per, false)
}

// Sources checks the spec, and returns what to charge for it.
func (s SlotSpec) Sources() ([]*Source, error) {
	name := cmp.Or(s.Name, s.Use)
	if s.Use == "" && s.Slots == 0 {
		return nil, fmt.Errorf("limit %q: slots: give a number from 1, or use", name)
	}
	if s.Lease != 0 && s.Lease < minLease {
		return nil, fmt.Errorf("limit %q: lease: %s is too short to renew: give %s or more", name, s.Lease, minLease)
	}
	return sources(limit.Spec{Name: s.Name, Slots: s.Slots, Zone: s.Zone, Hours: s.Hours, Schedule: s.Schedule}, s.Use, s.Share, s.Per, true)
}

// Term returns the length of the spec's leases.
func (s SlotSpec) Term() time.Duration { return cmp.Or(s.Lease, DefaultLease) }

func sources(spec limit.Spec, use string, share float64, per string, slots bool) (list []*Source, err error) {
	switch {
	case use != "" && !reflect.ValueOf(spec).IsZero():
		err = errors.New("use: the limit is defined by its queue: give only per and share beside it")
	case use != "":
		list, err = Follow(use, share, func(l limit.Limit) error { return suits(l, Fields(per), slots) })
	case share != 0:
		err = errors.New("share: only a limit named by use has one; remove it")
	default:
		var l limit.Limit
		if l, err = spec.Parse(); err == nil {
			list = []*Source{Fixed(l)}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("limit %q: %w", cmp.Or(spec.Name, use), err)
	}
	return list, nil
}

// ErrUnsuitable reports a published limit that is not what the caller took it for.
var ErrUnsuitable = errors.New("is published otherwise")

func suits(l limit.Limit, per []string, slots bool) error {
	switch {
	case slots && l.Kind != limit.Slots:
		return fmt.Errorf("limit %q %w: it is a %s, so take permits from it with throttle", l.Name, ErrUnsuitable, l.Kind)
	case !slots && l.Kind == limit.Slots:
		return fmt.Errorf("limit %q %w: it has slots, so take them with semaphore", l.Name, ErrUnsuitable)
	case l.Per != nil && len(l.Per) != len(per):
		return fmt.Errorf("limit %q %w: set per to %q", l.Name, ErrUnsuitable, strings.Join(l.Per, ", "))
	}
	return nil
}

// Fields splits a limit's per, such as "tenant, phone".
func Fields(per string) (fields []string) {
	for field := range strings.SplitSeq(per, ",") {
		if field = strings.TrimSpace(field); field != "" {
			fields = append(fields, field)
		}
	}
	return fields
}
