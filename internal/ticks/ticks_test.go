package ticks_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/ticks"
)

func TestTicks(t *testing.T) {
	const layout = "2006-01-02 15:04-07:00"
	for name, c := range map[string]struct{ spec, zone, series string }{
		"a repeated time ticks once": {"30 2 * * *", "Europe/Berlin", "2026-10-24 12:00+02:00, 2026-10-25 02:30+02:00, 2026-10-26 02:30+01:00"},
		"from within the repeat":     {"30 2 * * *", "Europe/Berlin", "2026-10-25 02:10+01:00, 2026-10-26 02:30+01:00"},
		"a skipped time ticks once":  {"30 2 * * *", "Europe/Berlin", "2026-03-28 12:00+01:00, 2026-03-29 03:00+02:00, 2026-03-30 02:30+02:00"},
		"skipped times merge":        {"0,30 2,3 * * *", "Europe/Berlin", "2026-03-29 01:00+01:00, 2026-03-29 03:00+02:00, 2026-03-29 03:30+02:00"},
		"a skipped midnight":         {"@daily", "America/Santiago", "2026-09-05 12:00-04:00, 2026-09-06 01:00-03:00, 2026-09-07 00:00-03:00"},
		"a change of half an hour":   {"45 1 * * *", "Australia/Lord_Howe", "2026-04-04 12:00+11:00, 2026-04-05 01:45+11:00, 2026-04-06 01:45+10:30"},
		"hourly through the repeat":  {"30 * * * *", "America/New_York", "2026-11-01 01:00-04:00, 2026-11-01 01:30-04:00, 2026-11-01 01:30-05:00, 2026-11-01 02:30-05:00"},
		"hourly through the gap":     {"@hourly", "America/New_York", "2026-03-08 00:30-05:00, 2026-03-08 01:00-05:00, 2026-03-08 03:00-04:00"},
		"the end of a leap year":     {"0 12 * * *", "Europe/Berlin", "2040-12-30 13:00+01:00, 2040-12-31 12:00+01:00, 2041-01-01 12:00+01:00"},
		"UTC by default":             {" 0  9\t* * MON-FRI ", "", "2026-03-06 09:00+00:00, 2026-03-09 09:00+00:00"},
		"@every counts from 1970":    {"@Every 7h", "", "1970-01-02 00:01+00:00, 1970-01-02 04:00+00:00, 1970-01-02 11:00+00:00"},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := ticks.Parse(c.spec, c.zone)
			expect.NoError(t, err)
			series := strings.Split(c.series, ", ")
			at, _ := time.Parse(layout, series[0])
			for _, want := range series[1:] {
				if at = s.Next(at); at.Format(layout) != want {
					t.Fatalf("got %s, want %s", at.Format(layout), want)
				}
			}
		})
	}
}

func TestADailyJobTicksOnceOnEveryDay(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "America/New_York", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Africa/Cairo"} {
		for _, spec := range []string{"@daily", "30 0 * * *", "30 1 * * *", "15 2 * * *", "0 3 * * *", "30 23 * * *"} {
			s, err := ticks.Parse(spec, zone)
			expect.NoError(t, err)
			at := s.Next(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
			for range 800 {
				want := time.Date(at.Year(), at.Month(), at.Day()+1, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
				if at = s.Next(at); at.Format(time.DateOnly) != want {
					t.Fatalf("%s: got %s, want a tick on %s", s, at, want)
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ spec, zone, want string }{
		{"", "", "give minute, hour"},
		{"0 0 9 * * *", "", "exactly 5 fields"},
		{"61 * * * *", "", "above maximum"},
		{"@sometimes", "", "not a schedule"},
		{"0 0 30 2 *", "", "never comes"},
		{"TZ=UTC", "", "field zone"},
		{"CRON_TZ=Asia/Tokyo 0 9 * * *", "", "field zone"},
		{"@every 1500ms", "", "whole number of seconds"},
		{"@every -1s", "", "whole number of seconds"},
		{"@every", "", "whole number of seconds"},
		{"@every 24h", "Asia/Tokyo", "remove the zone"},
		{"@daily", "Mars/Base", "not a time zone"},
		{"@daily", "Local", "not a time zone"},
		{strings.Repeat("1,", 600) + "1 * * * *", "", "longer than"},
	} {
		if _, err := ticks.Parse(c.spec, c.zone); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.20q in %q: got %v, want %q", c.spec, c.zone, err, c.want)
		}
	}
}
