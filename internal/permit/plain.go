package permit

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/script"
)

var plainScript = script.Load("plain.lua", lua, limit.Lua)

// A plain rate is fixed, and has no hours, tiers, warm-up or adaptive share. While it
// has no overrides or holds either, plain.lua can take permits from it.
type plain struct {
	limit.Wire
	prefix   string
	controls []string
	// detours is how many batches go to all.lua before overrides are looked for again.
	detours atomic.Int64
}

// newPlain returns nil if the limit is no plain rate.
func newPlain(l limit.Limit) *plain {
	if l.Kind != limit.Rate || l.Schedule != nil || l.Tiers != "" || l.Warmup > 0 || l.Adaptive {
		return nil
	}
	w := l.Wire(time.Time{})
	return &plain{Wire: w, prefix: w.Key + ":r:", controls: []string{limit.SizesKey(l.Name), limit.HoldsKey(l.Name)}}
}

// plainOf returns the plain rate from which every call takes the same for now, or nil.
func plainOf(calls []*call) *plain {
	p, cost := calls[0].Charges[0].Source.plain, calls[0].Cost
	if p == nil || cost > p.Burst || slices.ContainsFunc(calls, func(c *call) bool {
		return c.verb != takeVerb || c.time != 0 || c.early != 0 || c.Cost != cost || len(c.Charges) != 1 || c.Charges[0].Source.plain != p
	}) || p.detours.Add(-1) >= 0 {
		return nil
	}
	return p
}

func (p *plain) encode(l *lane) batch {
	keys := append(append(make([]string, 0, 3+len(l.calls)), l.keys[0]), p.controls...)
	for _, call := range l.calls {
		keys = append(keys, p.prefix+call.Charges[0].Value)
	}
	return batch{plainScript, keys, []any{l.serial, p.Size, p.Burst, p.Span, l.calls[0].Cost}}
}

func (p *plain) parse(text string) (answer, error) {
	var n [3]int64
	_, err := readNumbers(text, n[:])
	a := answer{outcome: refused, size: p.Size, room: int(n[0]), reset: micros(n[1]), at: micros(n[2]), last: micros(n[2])}
	if a.at == 0 {
		a.outcome, a.last = granted, micros(p.Late)
	}
	return a, err
}
