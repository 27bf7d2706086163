package throttle_test

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/throttle"
)

const (
	ms   = time.Millisecond
	s    = time.Second
	hour = time.Hour
)

// patient never takes a loaded machine for an outage.
var patient = throttle.Config{Timeout: 30 * s}

// At an instant, so many calls are allowed, and the next is told to come back at retry.
type instant struct {
	at      time.Duration
	allowed int
	retry   time.Duration
}

// Redis's clock is months from the host's in all of these. A period of a second has a
// margin of 15 ms.
func TestLimitsAtSetInstants(t *testing.T) {
	for name, test := range map[string]struct {
		limit    throttle.Limit
		cost     int
		from     string
		instants []instant
	}{
		"a rate spaces evenly": {limit: throttle.Limit{Rate: "5/s"}, instants: []instant{
			{0, 1, 203 * ms}, {202 * ms, 0, 203 * ms}, {203 * ms, 1, 406 * ms}, {hour, 1, hour + 203*ms},
		}},
		"a burst of 5 admits 5": {limit: throttle.Limit{Rate: "5/s", Burst: 5}, instants: []instant{
			{0, 5, 203 * ms}, {406 * ms, 2, 609 * ms}, {hour, 5, hour + 203*ms},
		}},
		"a cost drains the bucket": {limit: throttle.Limit{Rate: "5/s", Burst: 5}, cost: 2, instants: []instant{
			{0, 2, 203 * ms}, {203 * ms, 1, 609 * ms},
		}},
		"a rate warms up": {limit: throttle.Limit{Rate: "5/s", Warmup: 4060 * ms}, instants: []instant{
			{0, 1, 2030 * ms}, {2030 * ms, 1, 2436 * ms}, {3248 * ms, 1, 3501750 * time.Microsecond},
			{4060 * ms, 1, 4263 * ms}, {hour, 1, hour + 2030*ms},
		}},
		"a window has no edge": {limit: throttle.Limit{Window: "17/30s"}, instants: []instant{
			{29 * s, 17, 59450 * ms}, {31 * s, 0, 59450 * ms}, {59450 * ms, 17, 89900 * ms}, {hour, 17, hour + 30450*ms},
		}},
		"a bucket leaves the window as one": {limit: throttle.Limit{Window: "4/s", Buckets: 10}, cost: 2, instants: []instant{
			{10 * ms, 2, 1115 * ms}, {1114 * ms, 0, 1115 * ms}, {1115 * ms, 2, 2215 * ms},
		}},
		"a quota resets on the clock": {limit: throttle.Limit{Quota: "3/m"}, instants: []instant{
			{59 * s, 3, 60 * s}, {60 * s, 3, 120 * s},
		}},
		"a quota's last moment counts twice": {limit: throttle.Limit{Quota: "3/m"}, instants: []instant{
			{59990 * ms, 3, 120 * s}, {60 * s, 0, 120 * s}, {120 * s, 3, 180 * s},
		}},
		"a quota follows its zone": {limit: throttle.Limit{Quota: "2/day", Zone: "Asia/Shanghai"}, instants: []instant{
			{0, 2, 6 * hour}, {6 * hour, 2, 30 * hour},
		}},
		"a month is the calendar's": {limit: throttle.Limit{Quota: "1/month"}, from: "2026-02-01T00:00:00Z", instants: []instant{
			{0, 1, 28 * 24 * hour}, {28 * 24 * hour, 1, 59 * 24 * hour},
		}},
		"a day of 25 hours resets once": {limit: throttle.Limit{Quota: "1/day", Zone: "America/Havana"}, from: "2026-11-01T04:00:00Z", instants: []instant{
			{0, 1, 25 * hour}, {hour, 0, 25 * hour}, {24 * hour, 0, 25 * hour}, {25 * hour, 1, 49 * hour},
		}},
		"a day of 23 hours resets once": {limit: throttle.Limit{Quota: "1/day", Zone: "Europe/Berlin"}, from: "2026-03-28T23:00:00Z", instants: []instant{
			{0, 1, 23 * hour}, {23 * hour, 1, 47 * hour}, {24 * hour, 0, 47 * hour},
		}},
		"hours close a limit": {limit: throttle.Limit{Window: "1/h", Hours: "12:00-13:00"}, instants: []instant{
			{0, 0, 2 * hour}, {2 * hour, 1, 26 * hour},
		}},
		"a schedule changes the size": {limit: throttle.Limit{Quota: "1/day", Schedule: []throttle.Span{{Hours: "12:00-13:00", Size: 3}}}, instants: []instant{
			{0, 1, 2 * hour}, {2 * hour, 2, 14 * hour},
		}},
		"a clock that steps back refills nothing": {limit: throttle.Limit{Rate: "5/s", Burst: 5}, instants: []instant{
			{10 * s, 5, 10203 * ms}, {0, 0, 10203 * ms},
		}},
		"large numbers keep every digit": {limit: throttle.Limit{Quota: "999999999999/h"}, cost: 333_333_333_333, instants: []instant{
			{0, 3, hour},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rdb, clock := redistest.Frozen(t)
			from := clock.Now()
			if test.from != "" {
				from = expect.Value(time.Parse(time.RFC3339, test.from))(t)
			}
			test.limit.Name = "test"
			for _, want := range test.instants {
				clock.Set(from.Add(want.at))
				// A new limiter remembers no refusal from before the clock was moved.
				limiter := expect.Value(patient.New(rdb, test.limit))(t).Cost(max(test.cost, 1))
				got := instant{at: want.at}
				for got.retry == 0 && got.allowed <= want.allowed {
					if d := expect.Value(limiter.Allow(t.Context()))(t); d.Allowed {
						got.allowed++
					} else {
						got.retry = want.at + d.RetryAfter
					}
				}
				if got.allowed != want.allowed || (got.retry-want.retry).Abs() > time.Microsecond {
					t.Fatalf("got %v, want %v", got, want)
				}
			}
			clock.Advance(100 * 24 * hour)
			if keys := rdb.Keys(t.Context(), "*").Val(); len(keys) > 0 {
				t.Errorf("left behind: %v", keys)
			}
		})
	}
}

func TestDecisionsSayWhatIsLeft(t *testing.T) {
	for name, test := range map[string]struct {
		limit throttle.Limit
		reset time.Duration
	}{
		"rate":    {throttle.Limit{Rate: "5/s", Burst: 5}, 406 * ms},
		"window":  {throttle.Limit{Window: "5/s"}, 1015 * ms},
		"buckets": {throttle.Limit{Window: "5/s", Buckets: 10}, 1015 * ms},
		"quota":   {throttle.Limit{Quota: "5/s"}, s},
	} {
		rdb, _ := redistest.Frozen(t)
		test.limit.Name = name
		limiter := expect.Value(patient.New(rdb, throttle.Limit{Name: "wide", Quota: "100/day"}, test.limit))(t)
		taken := expect.Value(limiter.Cost(2).Allow(t.Context()))(t)
		for _, d := range []throttle.Decision{taken, expect.Value(limiter.Peek(t.Context()))(t), expect.Value(limiter.Peek(t.Context()))(t)} {
			if !d.Allowed || d.Limit != name || d.Size != 5 || d.Remaining != 3 || d.ResetAfter != test.reset {
				t.Errorf("%s: %+v", name, d)
			}
		}
	}
}
