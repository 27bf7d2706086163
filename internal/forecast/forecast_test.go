package forecast_test

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/forecast"
	"github.com/sluice/sluice/internal/limit"
)

var noon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

func meter(t testing.TB, spec limit.Spec, room int) *forecast.Meter {
	t.Helper()
	spec.Name = "q/limit"
	l, err := spec.Parse()
	expect.NoError(t, err)
	return &forecast.Meter{Limit: &l, Weighed: true, Reading: forecast.Reading{Own: -1, Later: -1, Room: room, Pace: 1}}
}

func lane(jobs float64, meters ...*forecast.Meter) *forecast.Lane {
	return &forecast.Lane{Copies: 1, Meters: meters, Parts: []*forecast.Part{{Jobs: jobs, Cost: 1, Copies: 1}}}
}

func TestABacklogEmptiesAsItsLimitsAllow(t *testing.T) {
	rate := func() *forecast.Meter { return meter(t, limit.Spec{Rate: "10/s"}, 1) }
	with := func(m *forecast.Meter, change func(*forecast.Meter)) *forecast.Meter { change(m); return m }
	const spacing = 101500 * time.Microsecond
	for name, c := range map[string]struct {
		jobs   float64
		meters []*forecast.Meter
		want   time.Duration // 0 for never
	}{
		"a rate": {2_000_001, []*forecast.Meter{rate()}, 2_000_000 * spacing},
		"a daily quota, then the rate": {
			2_500, []*forecast.Meter{rate(), meter(t, limit.Spec{Quota: "1000/day"}, 100)}, 60*time.Hour + 399*spacing,
		},
		"a quota for most of a year": {300, []*forecast.Meter{meter(t, limit.Spec{Quota: "1/day"}, 0)}, 299*limit.Day + 12*time.Hour},
		"a quota per second":         {100_000, []*forecast.Meter{meter(t, limit.Spec{Quota: "10/s"}, 0)}, 10_000 * time.Second},
		"opening hours": {
			3600*10/1.015 + 1001, []*forecast.Meter{rate(), meter(t, limit.Spec{Hours: "08:00-13:00"}, 1)}, 20*time.Hour + 1000*spacing,
		},
		"a window in lumps": {12, []*forecast.Meter{meter(t, limit.Spec{Window: "5/h"}, 5)}, 2 * (time.Hour + 3600*time.Millisecond)},
		"an override that ends": {101, []*forecast.Meter{with(rate(), func(m *forecast.Meter) {
			m.Own, m.OwnEnds = 0, noon.Add(time.Hour)
		})}, time.Hour + 100*spacing},
		"slots at the mean run time": {1002, []*forecast.Meter{meter(t, limit.Spec{Slots: 2}, 2)}, 500 * time.Second},
		"a key closed for good":      {1, []*forecast.Meter{with(rate(), func(m *forecast.Meter) { m.Own = 0 })}, 0},
	} {
		b := forecast.Backlog{Now: noon, RunTime: time.Second, Meters: c.meters, Lanes: []*forecast.Lane{lane(c.jobs)}}
		got := b.Empty()
		if got.IsZero() != (c.want == 0) || (c.want > 0 && (got.Sub(noon)-c.want).Abs() > c.want/500) {
			t.Errorf("%s: empty after %s, want %s", name, got.Sub(noon), c.want)
		}
	}
}

func TestOnlyALimitThatLacksRoomBinds(t *testing.T) {
	for name, c := range map[string]struct {
		spec  limit.Spec
		room  int
		binds bool
	}{
		"a quota with room for all":       {limit.Spec{Quota: "1000/day"}, 900, false},
		"a quota with room for some":      {limit.Spec{Quota: "1000/day"}, 2, true},
		"a rate that is soon through":     {limit.Spec{Rate: "5000/s"}, 1, true},
		"a burst that covers them all":    {limit.Spec{Rate: "10/s", Burst: 10}, 10, false},
		"slots, of which enough are free": {limit.Spec{Slots: 10}, 10, false},
	} {
		l := lane(5, meter(t, c.spec, c.room))
		(&forecast.Backlog{Now: noon, Lanes: []*forecast.Lane{l}}).Bind()
		if binds := l.Parts[0].HeldBy != nil; binds != c.binds {
			t.Errorf("%s: binds is %t", name, binds)
		}
	}
}

func BenchmarkAFullSample(b *testing.B) {
	backlog := forecast.Backlog{Now: noon, Meters: []*forecast.Meter{meter(b, limit.Spec{Rate: "100/s"}, 1)}}
	perKey := meter(b, limit.Spec{Rate: "50/s"}, 1)
	for i := range 144 {
		l := lane(float64(100+i), new(*perKey))
		l.Copies, backlog.Lanes = 70, append(backlog.Lanes, l)
	}
	backlog.Lanes = append(backlog.Lanes, lane(1e6, perKey))
	for b.Loop() {
		backlog.Empty()
	}
}
