// Package limit defines rate limits and slots, and holds their algorithms in Lua.
// The queue's step and the stand-alone calls include the same Lua and use the
// same keys, so a job and a direct call can draw on one quota.
package limit

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// Lua holds the algorithms, for scripts to include as limits.lua.
//
//go:embed lua
var Lua embed.FS

// Bounds on a limit's numbers. An exact window stores an entry for each unit of cost.
const (
	MaxSize       = 1_000_000_000_000
	MaxWindowSize = 1_000_000
	MaxWindowCost = 5_000
	MaxBuckets    = 1_000
)

// Kind names an algorithm.
type Kind string

// The algorithms. A Switch counts nothing: only hours, holds and overrides close it.
// Only direct calls know a Lockout.
const (
	Rate    Kind = "rate"
	Window  Kind = "window"
	Buckets Kind = "buckets"
	Quota   Kind = "quota"
	Slots   Kind = "slots"
	Lockout Kind = "lockout"
	Switch  Kind = "switch"
)

// A Limit is a checked [Spec]. Its JSON form is stored in Redis.
type Limit struct {
	// Name is "owner/name", or a bare name for a limit that belongs to no queue.
	Name     string        `json:"name"`
	Kind     Kind          `json:"kind"`
	Size     int           `json:"size"`
	Period   time.Duration `json:"period,omitempty"`
	Burst    int           `json:"burst,omitempty"`
	Buckets  int           `json:"buckets,omitempty"`
	Warmup   time.Duration `json:"warmup,omitempty"`
	Adaptive bool          `json:"adaptive,omitempty"`
	Zone     string        `json:"zone,omitempty"`
	Schedule []Shift       `json:"schedule,omitempty"`
	// Tiers identifies the stored sizes of single values; see [TierSizes].
	Tiers string `json:"tiers,omitempty"`
	// Largest is the greatest size that any hour or tier gives.
	Largest int `json:"largest"`
	// Per names the fields that a published limit is counted per, so that a
	// direct call which gives other keys can be refused. Nil says nothing.
	Per []string `json:"per,omitzero"`
}

// Owner returns the part of a limit's name that is its hash tag on Cluster.
func Owner(name string) string {
	if i := strings.LastIndexByte(name, '/'); i >= 0 {
		return name[:i]
	}
	return "/"
}

// ShortName returns a limit's name as the given queue knows it: bare for one of its own.
func ShortName(queue, name string) string {
	if Owner(name) == queue {
		return strings.TrimPrefix(name, queue+"/")
	}
	return name
}

// Key returns the prefix of the named limit's keys.
func Key(name string) string {
	return "sluice:{" + Owner(name) + "}:l:" + url.QueryEscape(name[strings.LastIndexByte(name, '/')+1:])
}

// DefinitionKey returns the key at which workers publish the named limit as JSON.
func DefinitionKey(name string) string { return Key(name) + ":definition" }

// SizesKey returns the key of the named limit's overrides.
func SizesKey(name string) string { return Key(name) + ":sizes" }

// HoldsKey returns the key of the named limit's holds.
func HoldsKey(name string) string { return Key(name) + ":holds" }

// TiersKey returns the key of the hash that holds the limit's tiers.
func (l Limit) TiersKey() string { return Key(l.Name) + ":tiers:" + l.Tiers }

// MaxCost returns the greatest cost that the limit could ever allow.
func (l Limit) MaxCost() int {
	if l.Kind == Window {
		return min(l.Largest, MaxWindowCost)
	}
	return max(l.Largest, l.Burst)
}

// Margin is added to the period, so that starts which come a little after their
// granted time, or reach the provider a little later still, keep to the limit.
func (l Limit) Margin() time.Duration {
	return max(3*time.Millisecond, min(l.Period*15/1000, max(time.Second, l.Period/1000)))
}

// Late returns how long after its granted time a start may happen, and false if
// the limit does not count starts over time.
func (l Limit) Late() (time.Duration, bool) {
	if l.Kind == Quota {
		return l.guard() * 2 / 3, true
	}
	return l.Margin() * 2 / 3, l.Period > 0
}

// guard is the stretch at the end of a quota's period whose starts also count in the next.
func (l Limit) guard() time.Duration {
	return min(l.Margin(), 100*time.Millisecond, l.Period/2)
}

// String says what the limit allows.
func (l Limit) String() string {
	var text string
	switch period := periodText(l.Period); l.Kind {
	case Rate:
		text = fmt.Sprintf("%d per %s, evenly spaced", l.Size, period)
		if l.Burst > 1 {
			text = fmt.Sprintf("%d per %s, up to %d at once after a rest", l.Size, period, l.Burst)
		}
	case Window:
		text = fmt.Sprintf("%d in any %s", l.Size, period)
	case Buckets:
		text = fmt.Sprintf("%d in any %s, counted in %d buckets", l.Size, period, l.Buckets)
	case Lockout:
		text = fmt.Sprintf("%d failures in a row, then locked for %s", l.Size, l.Period)
	case Quota:
		text = fmt.Sprintf("%d per %s on the clock (%s)", l.Size, period, l.location())
	case Slots:
		text = fmt.Sprintf("%d running at once", l.Size)
	case Switch:
		text = "any number"
	}
	if l.Adaptive {
		text += ", or less while the provider refuses or slows"
	}
	if l.Warmup > 0 {
		text += fmt.Sprintf(", reached %s after idling", l.Warmup)
	}
	return text + l.scheduleText()
}

const maxValue = 200

// hashed matches a value that stands for a long one.
var hashed = regexp.MustCompile(`^#[0-9a-f]{64}$`)

// Value joins the fields that a limit is counted per. The result has no space or
// comma, differs for different fields, and is hashed if it would be long.
func Value(fields ...string) string {
	escaped := make([]string, 0, 4) // a constant size stays off the heap
	for _, field := range fields {
		escaped = append(escaped, url.QueryEscape(field))
	}
	value := strings.Join(escaped, ":")
	if len(value) > maxValue {
		sum := sha256.Sum256([]byte(value))
		return "#" + hex.EncodeToString(sum[:])
	}
	return value
}

// Meanings returns the values that an operator may mean by a key: its [Value] and,
// if it has the form in which long keys are listed, the key itself.
func Meanings(fields ...string) []string {
	values := []string{Value(fields...)}
	if len(fields) == 1 && hashed.MatchString(fields[0]) {
		values = append(values, fields[0])
	}
	return values
}

// Fields undoes [Value]. A hashed value comes back as its hash.
func Fields(value string) []string {
	fields := strings.Split(value, ":")
	for i, field := range fields {
		if text, err := url.QueryUnescape(field); err == nil {
			fields[i] = text
		}
	}
	return fields
}
