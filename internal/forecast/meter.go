package forecast

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/limit"
)

// A Reading is the state of one value of a limit. Times that have passed are zero.
type Reading struct {
	// Own is the value's own size until OwnEnds, and Later the one after. Each is -1 for none.
	Own, Later int
	OwnEnds    time.Time
	// Room is the cost that fits now. More comes from MoreAt, and all is back at FullAt.
	Room           int
	MoreAt, FullAt time.Time
	HeldUntil      time.Time
	// FitsAt is when the cost that was asked about will fit.
	FitsAt time.Time
	// Pace is the share of its size that an adaptive rate allows now, and otherwise 1.
	Pace float64
}

// A Meter is one value of a limit, as a supply of starts.
type Meter struct {
	Limit *limit.Limit
	// Value is the [limit.Value] that it counts.
	Value string
	Reading
	// Weighed says that the meter counts cost rather than jobs.
	Weighed bool

	state
}

// state is a meter's in a simulation, whose times are seconds from its start.
type state struct {
	tokens, burst float64
	held, ownEnds float64
	refill        float64 // per second and unit of size
	span, resets  float64 // of a window or a quota
	more, full    float64
	origin, room  float64 // when a window's pattern began, and its room then
	size          float64 // during the step
	offered, left float64 // during the step
	claims        float64 // how many parts share it at the rank in hand
	users         int     // sampled parts that draw on it
	costliest     float64
	shift         *shift
}

// A shift is the size that a limit's schedule gives, and until when.
type shift struct{ size, ends float64 }

var never = math.Inf(1)

// SizeAt returns the size in force at a time.
func (m *Meter) SizeAt(t time.Time) int {
	own := m.Own
	if !m.OwnEnds.IsZero() && !t.Before(m.OwnEnds) {
		own = m.Later
	}
	return int(sizeOf(float64(m.Limit.SizeAt(t)), own))
}

func sizeOf(planned float64, own int) float64 {
	if planned > 0 && own >= 0 {
		return float64(own)
	}
	return planned
}

func (m *Meter) begin(s *simulation) {
	l := m.Limit
	m.held, m.ownEnds, m.more, m.full = s.seconds(m.HeldUntil), s.seconds(m.OwnEnds), s.seconds(m.MoreAt), s.seconds(m.FullAt)
	if m.OwnEnds.IsZero() {
		m.ownEnds = never
	}
	m.shift, m.room = s.shiftOf(l), max(float64(m.Room), 0)
	m.look(0)
	m.tokens, m.span, m.resets = float64(m.Room), (l.Period + l.Margin()).Seconds(), never
	switch l.Kind {
	case limit.Rate:
		// A start that costs more than the burst makes the rate pause for the excess once a period.
		m.burst, m.refill = float64(l.Burst), m.Pace/m.span
		m.tokens = m.burst - m.full*m.size*m.refill
		if m.size > 0 {
			m.refill *= m.size / (m.size + max(m.costliest-m.burst, 0))
		}
	case limit.Quota:
		m.span, m.resets = l.Period.Seconds(), s.seconds(l.PeriodEnd(s.Now))
	case limit.Slots:
		if m.tokens = max(m.tokens, 0); s.RunTime > 0 || m.Room > 0 {
			m.refill = 1 / (s.RunTime + handOver).Seconds()
		}
	default:
	}
}

// handOver is about how long a freed slot takes to pass on.
const handOver = 500 * time.Microsecond

func (m *Meter) look(t float64) {
	if m.size = sizeOf(m.shift.size, m.Own); t >= m.ownEnds {
		m.size = sizeOf(m.shift.size, m.Later)
	}
}

// edge returns the meter's next sudden change after t. It passes over the resets of a
// quota whose period is shorter than the step.
func (m *Meter) edge(t, step float64) float64 {
	edge := never
	for _, at := range [...]float64{m.held, m.ownEnds, m.shift.ends} {
		if at > t {
			edge = min(edge, at)
		}
	}
	if m.span > step/4 && m.resets > t {
		edge = min(edge, m.resets)
	}
	return edge
}

// gain returns the room that comes back between two times, if all room is used at once.
func (m *Meter) gain(from, to float64) float64 {
	switch m.Limit.Kind {
	case limit.Rate, limit.Slots:
		return (to - from) * m.size * m.refill
	case limit.Quota:
		return m.size * max(math.Ceil((to-m.resets)/m.span), 0)
	case limit.Window, limit.Buckets:
		return m.returned(to) - m.returned(from)
	default:
		return never
	}
}

// returned counts the starts that have left a window by a time. Those that it holds now
// leave evenly from the oldest to the newest, and the pattern repeats each period.
func (m *Meter) returned(t float64) float64 {
	periods, used := math.Floor((t-m.origin)/m.span), m.size-m.room
	switch t -= m.origin + periods*m.span; {
	case t >= m.full:
		return periods*m.size + used
	case t >= m.more && used > 0:
		return periods*m.size + 1 + (used-1)*(t-m.more)/(m.full-m.more)
	}
	return periods * m.size
}

// offer sets what the meter allows between two times.
func (m *Meter) offer(from, to float64) {
	if m.look(from); m.size == 0 || (m.held > 0 && to <= m.held) {
		m.offered = 0
	} else if from < m.held {
		m.offered = max(min(m.tokens+m.gain(from, m.held), m.most())+m.gain(m.held, to), 0)
	} else {
		m.offered = max(m.tokens+m.gain(from, to), 0)
	}
	m.left = m.offered
}

func (m *Meter) most() float64 {
	if m.Limit.Kind == limit.Rate {
		return m.burst
	}
	return m.size
}

// settle carries what the step left unused into the next, as far as the limit saves it up.
func (m *Meter) settle(s *simulation, from, to float64) {
	if m.Limit.Kind == limit.Switch {
		return
	}
	m.tokens = min(m.tokens+m.gain(from, to)-(m.offered-m.left), max(m.most(), m.tokens))
	if m.left == m.offered && m.tokens >= m.size { // an idle window starts afresh
		m.origin, m.room = to, m.size
	}
	if to >= m.resets {
		if to == m.resets {
			m.tokens = m.size
		}
		m.resets = s.periodEnd(m.Limit, to)
	}
}

func (m *Meter) weight(cost float64) float64 {
	if m.Weighed {
		return cost
	}
	return 1
}
