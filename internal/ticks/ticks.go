// Package ticks turns a cron spec into instants on which all processes agree.
package ticks

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/sluice/sluice/internal/span"
)

const (
	maxSpec  = 1000
	allHours = 1<<24 - 1
)

// A Schedule is a series of instants.
type Schedule struct {
	text  string
	every time.Duration // or else the fields
	cron  *cron.SpecSchedule
	zone  *time.Location
}

// Parse reads five cron fields, a word such as @daily, or "@every 90s". Each error
// begins with the field at fault, cron or zone.
func Parse(spec, zone string) (s Schedule, err error) {
	if s.zone, err = time.LoadLocation(zone); err != nil || zone == "Local" {
		return s, fmt.Errorf("zone: %q is not a time zone: use a name such as Europe/Berlin or UTC", zone)
	}
	s.text = strings.ToLower(strings.Join(strings.Fields(spec), " "))
	switch period, isEvery := strings.CutPrefix(s.text, "@every"); {
	case len(s.text) > maxSpec:
		return s, fmt.Errorf("cron: it is longer than %d bytes: use ranges and steps", maxSpec)
	case strings.Contains(s.text, "tz="):
		return s, errors.New("cron: it names a time zone: move that to the field zone")
	case isEvery && zone != "":
		return s, errors.New("zone: @every does not follow the time of day: remove the zone, or use cron fields")
	case isEvery:
		s.every, err = span.Parse(period)
		if err != nil || s.every < time.Second || s.every%time.Second != 0 {
			return s, fmt.Errorf(`cron: %q needs a whole number of seconds, such as "@every 90s" or "@every 36h"`, spec)
		}
		return s, nil
	}
	parsed, err := cron.ParseStandard(s.text)
	if err != nil {
		return s, fmt.Errorf(`cron: %q is not a schedule (%w): give minute, hour, day, month and weekday (0-6), `+
			`as in "30 2 * * mon-fri", or "@daily" or "@every 90s"`, spec, err)
	}
	s.cron, s.text = parsed.(*cron.SpecSchedule), s.text+" ("+s.zone.String()+")"
	if s.Next(time.Now()).IsZero() {
		return s, fmt.Errorf("cron: %q never comes: check the day and the month", spec)
	}
	return s, nil
}

// String returns the spec, with its zone if it has one.
func (s Schedule) String() string { return s.text }

// Next returns the first tick after t, in the schedule's zone, or the zero time if there
// is none in five years.
//
// When clocks change, a spec that names hours ticks once: at the first of two readings,
// or at the end of a gap. One that covers every hour goes by the time that passes.
func (s Schedule) Next(t time.Time) time.Time {
	if s.cron == nil {
		every := int64(s.every / time.Second)
		return time.Unix((t.Unix()/every+1)*every, 0).UTC()
	}
	t = t.In(s.zone)
	if s.cron.Hour&allHours == allHours {
		return s.cron.Next(t)
	}
	// The fields are matched on a clock that never changes.
	for wall := t.UTC().Add(s.offset(t)); ; {
		if wall = s.cron.Next(wall); wall.IsZero() {
			return wall
		}
		if tick := s.firstReading(wall); tick.After(t) {
			return tick.In(s.zone)
		}
	}
}

// firstReading returns when the zone's clocks first show what wall does in UTC, or jump past it.
func (s Schedule) firstReading(wall time.Time) time.Time {
	before := s.offset(wall.AddDate(0, 0, -1))
	at := wall.Add(-before)
	after := s.offset(at)
	if after == before {
		return at
	}
	change, _ := at.In(s.zone).ZoneBounds()
	if at = wall.Add(-after); at.After(change) {
		return at
	}
	return change
}

func (s Schedule) offset(at time.Time) time.Duration {
	_, seconds := at.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}
