package store

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/limit"
)

// Format is the version of what this release stores.
const Format = 1

// DefaultMaxRetry applies where neither job nor queue sets a maximum, as in asynq.
const DefaultMaxRetry = 25

// A Policy is what all workers and producers of a queue must agree on.
// Its JSON form is stored in Redis.
type Policy struct {
	Format      int    `json:"format"`
	Key         string `json:"key,omitempty"`
	Ordered     bool   `json:"ordered,omitempty"`
	Capacity    int    `json:"capacity,omitempty"`
	KeyCapacity int    `json:"key_capacity,omitempty"`
	Retry       Retry  `json:"retry"`
	Rules       []Rule `json:"limits,omitempty"`
	// Breaker is how many jobs must fail in a row to open one. At 0 there are none.
	Breaker   int       `json:"breaker,omitempty"`
	SlowDowns SlowDowns `json:"slow_downs,omitzero"`

	// Version is set on a policy read from Redis, and empty while none is published.
	Version string `json:"-"`

	key     field
	rules   []rule // the built-in ones, then Rules
	columns []column
}

// Retry says how often and how soon a failed job is tried again.
type Retry struct {
	Max    int           `json:"max"`
	Base   time.Duration `json:"base"`
	Cap    time.Duration `json:"cap"`
	Within time.Duration `json:"within,omitempty"`
}

// A rule's scope says where a job's value for it is: see grant.lua.
const (
	queueScope = 0
	keyScope   = -1
)

type rule struct {
	Rule
	scope int // from 1, a column
}

// A column is a value in each ticket, shared by rules on the same fields and types.
type column struct {
	Per    []string
	Types  []string
	fields []field
}

// QueueSwitch names the built-in limit that holds or pauses a whole queue.
func QueueSwitch(queue string) string { return queue + "/.queue" }

// KeySwitch names the built-in limit that holds or pauses single keys.
func KeySwitch(queue string) string { return queue + "/.key" }

// OrderSlot names the built-in limit that runs one job of a key at a time.
func OrderSlot(queue string) string { return queue + "/.order" }

// compile derives what the policy needs to place and claim the named queue's jobs.
func (p *Policy) compile(queue string) {
	builtIn := func(name string, kind limit.Kind, size int) Rule {
		return Rule{Limit: limit.Limit{Name: name, Kind: kind, Size: size, Largest: size}, Count: CountJobs}
	}
	p.key, p.columns = newField(p.Key), nil
	p.rules = []rule{{builtIn(QueueSwitch(queue), limit.Switch, 1), queueScope}}
	if p.Key != "" {
		p.rules = append(p.rules, rule{builtIn(KeySwitch(queue), limit.Switch, 1), keyScope})
	}
	if p.Ordered {
		p.rules = append(p.rules, rule{builtIn(OrderSlot(queue), limit.Slots, 1), keyScope})
	}
	for _, r := range p.Rules {
		p.rules = append(p.rules, rule{r, p.scopeOf(r)})
	}
}

func (p *Policy) scopeOf(r Rule) int {
	switch {
	case r.Types == nil && r.Per == nil:
		return queueScope
	case r.Types == nil && slices.Equal(r.Per, []string{p.Key}):
		return keyScope
	}
	for i, c := range p.columns {
		if slices.Equal(c.Per, r.Per) && slices.Equal(c.Types, r.Types) {
			return i + 1
		}
	}
	c := column{Per: r.Per, Types: r.Types}
	for _, name := range r.Per {
		c.fields = append(c.fields, newField(name))
	}
	p.columns = append(p.columns, c)
	return len(p.columns)
}

// layout identifies what tickets are made from. When it changes, jobs are sorted anew.
func (p *Policy) layout() string {
	text := fmt.Appendf(nil, "%q %t %t", p.Key, p.Ordered, p.KeyCapacity > 0)
	for _, c := range p.columns {
		text = fmt.Appendf(text, " %q %q", c.Per, c.Types)
	}
	return digest(text)
}

// MaxRetry returns how often the task may be tried again.
func (p *Policy) MaxRetry(task *Task) int {
	if task.QueueRetry {
		return p.Retry.Max
	}
	return int(task.Retry)
}

// Tolerance returns how late a start may be under the strictest limit, and false if
// no limit counts starts over time.
func (p *Policy) Tolerance() (least time.Duration, timed bool) {
	for _, r := range p.Rules {
		if late, ok := r.Late(); ok && (!timed || late < least) {
			least, timed = late, true
		}
	}
	return least, timed
}

// Memory returns how long a start goes on counting against some limit, up to the lease.
func (p *Policy) Memory(lease time.Duration) (longest time.Duration) {
	for _, r := range p.rules {
		if r.Kind == limit.Slots {
			return lease
		}
		if r.Period > 0 {
			longest = max(longest, r.Period+r.Margin())
		}
	}
	return min(longest, lease)
}

// plan encodes the policy as step.lua reads it, for use around the given time.
func (p *Policy) plan(now time.Time) []byte {
	type planned struct {
		limit.Wire
		Scope   int  `json:"scope"`
		Weighed bool `json:"weighed,omitempty"`
		Returns bool `json:"returns,omitempty"` // room may come back before its time
	}
	plan := struct {
		Ordered bool         `json:"ordered,omitempty"`
		Limits  []planned    `json:"limits"`
		Keyed   bool         `json:"keyed,omitempty"`
		Breaker *breakerPlan `json:"breaker,omitempty"`
	}{Ordered: p.Ordered, Keyed: p.Key != "", Breaker: p.planBreaker()}
	for _, r := range p.rules {
		returns := r.Kind == limit.Slots || r.Count == CountFailures
		plan.Limits = append(plan.Limits, planned{r.Wire(now), r.scope, r.Count == CountCost, returns})
	}
	return mustJSON(plan)
}

func digest(data []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(data)) }

// mustJSON encodes this package's own structs, which cannot fail.
func mustJSON[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
