package store

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/limit"
)

var breakersScript = load("breakers.lua")

// wholeQueue stands for the queue's circuit among those of keys: see circuit.lua.
const wholeQueue = "*"

// QueueBreaker names the limit that stops a queue while its breaker is open.
func QueueBreaker(queue string) string { return queue + "/.breaker" }

// KeyBreaker names the limit that stops single keys while their breakers are open.
func KeyBreaker(queue string) string { return queue + "/.key-breaker" }

// SlowDowns bounds a job's slow-downs.
type SlowDowns struct {
	Max int           `json:"max"`
	Cap time.Duration `json:"cap"`
}

// A breakerPlan is the breakers' part of a plan. Its limits stay text until one opens.
type breakerPlan struct {
	Failures int    `json:"failures"`
	Limits   string `json:"limits"`
}

func (p *Policy) planBreaker() *breakerPlan {
	if p.Breaker == 0 {
		return nil
	}
	type planned struct {
		limit.Wire
		Scope int `json:"scope"`
	}
	breaker := func(name string, scope int) planned {
		return planned{limit.Wire{Name: name, Key: limit.Key(name), Kind: "breaker", Size: limit.MaxSize, Largest: limit.MaxSize}, scope}
	}
	queue := limit.Owner(p.rules[0].Name)
	limits := []planned{breaker(QueueBreaker(queue), queueScope)}
	if p.Key != "" {
		limits = append(limits, breaker(KeyBreaker(queue), keyScope))
	}
	return &breakerPlan{p.Breaker, string(mustJSON(limits))}
}

// A BreakerState describes a breaker that is not closed.
type BreakerState struct {
	// Queue marks the whole queue's breaker. Any other is Key's.
	Queue bool
	Key   string
	// State is "open" or "ramping", and Since when that began.
	State string
	Since time.Time
	// NextProbe is the earliest time for an open breaker's next probe.
	NextProbe time.Time
	// Failures counts the jobs that have failed since the last success.
	Failures int
}

// Breakers lists those that are not closed: the queue's, then up to most of its keys', latest
// first, then any others among the keys given, each by its [limit.Value].
func (q *Queue) Breakers(ctx context.Context, most int, keys ...string) ([]BreakerState, error) {
	var all []BreakerState
	r := q.run(ctx, breakersScript, appendList([]any{"list", most}, keys)...)
	for r.More() {
		entry := r.List()
		key, opened, ramp := entry.Text(), entry.Time(), entry.Time()
		b := BreakerState{Queue: key == wholeQueue, State: "open", Since: opened, NextProbe: entry.Time(), Failures: int(entry.Int())}
		if err := entry.Err(); err != nil {
			return nil, err
		}
		if !b.Queue {
			b.Key = limit.Fields(key)[0]
		}
		if opened.IsZero() {
			b.State, b.Since = "ramping", ramp
		}
		all = append(all, b)
	}
	return all, r.Err()
}

// ResetBreaker closes a key's breaker or, without a key, the queue's. There is no ramp.
func (q *Queue) ResetBreaker(ctx context.Context, key ...string) error {
	if len(key) == 0 {
		return q.run(ctx, breakersScript, "close", wholeQueue).Err()
	}
	var err error
	for _, value := range limit.Meanings(key...) {
		err = errors.Join(err, q.run(ctx, breakersScript, "close", value).Err())
	}
	return err
}
