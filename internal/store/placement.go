package store

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/limit"
)

// MaxPriority bounds priorities on both sides of 0.
const MaxPriority = 1000

const notCounted = "!"

// A Placement is what a policy reads from a job: where it waits and what it is charged.
type Placement struct {
	// Key is the job's value of the queue's key field.
	Key      string
	Priority int
	Cost     int
	// StartBy is when the job expires if it has not started, or the zero time.
	StartBy time.Time
	// Missing names a field that the policy needs and the job lacks. The job is then
	// limited under the empty value.
	Missing string

	lastAttempt bool
	keyValue    string
	values      []string // by column
}

// Place reads a job.
func (p *Policy) Place(task *Task) Placement {
	at := Placement{Cost: 1, StartBy: Deadline(task), lastAttempt: int(task.Retried) >= p.MaxRetry(task)}
	if task.FirstStartedMs > 0 && p.Retry.Within > 0 {
		if end := time.UnixMilli(task.FirstStartedMs).Add(p.Retry.Within); at.StartBy.IsZero() || end.Before(at.StartBy) {
			at.StartBy = end
		}
	}
	read := func(f field) string {
		text, ok := f.read(task)
		if !ok {
			at.Missing = f.name
		}
		return text
	}
	if p.Key != "" {
		at.Key = read(p.key)
		at.keyValue = limit.Value(at.Key)
	}
	for _, c := range p.columns {
		value := notCounted
		if c.Types == nil || slices.Contains(c.Types, task.Type) {
			texts := make([]string, len(c.fields))
			for i, f := range c.fields {
				texts[i] = read(f)
			}
			value = limit.Value(texts...)
		}
		at.values = append(at.values, value)
	}
	if n, ok := numberHeader(task, PriorityHeader); ok && !p.Ordered {
		at.Priority = max(-MaxPriority, min(n, MaxPriority))
	}
	if n, ok := numberHeader(task, CostHeader); ok {
		at.Cost = max(1, min(n, limit.MaxSize))
	}
	return at
}

func numberHeader(task *Task, name string) (int, bool) {
	text, ok := task.Headers[name]
	if !ok {
		return 0, false
	}
	n, err := strconv.Atoi(strings.TrimSpace(text))
	return n, err == nil
}

// CheckCost refuses a cost that one of the job's limits could never allow.
func (p *Policy) CheckCost(at Placement) error {
	for i := range p.rules {
		r := &p.rules[i]
		if _, counted := r.valueFor(&at); counted && r.weight(&at) > r.maxCost() {
			return fmt.Errorf("a cost of %d could never pass limit %q, which allows %d: split the job, or give that limit count: jobs",
				at.Cost, r.Name, r.maxCost())
		}
	}
	return nil
}

// valueFor returns the job's value under the rule, and whether the rule counts the job.
func (r *rule) valueFor(at *Placement) (string, bool) {
	switch r.scope {
	case queueScope:
		return "", true
	case keyScope:
		return at.keyValue, true
	}
	return at.values[r.scope-1], at.values[r.scope-1] != notCounted
}

func (r *rule) weight(at *Placement) int {
	if r.Count == CountCost {
		return at.Cost
	}
	return 1
}

// lane names the job's lane: see lanes.lua.
func (at *Placement) lane() string {
	return strconv.Itoa(10000 + MaxPriority - at.Priority)[1:] + at.keyValue
}

// ticket returns the job's ticket without its sequence number: see lanes.lua.
func (at *Placement) ticket(task *Task) string {
	if at.Cost == 1 && at.values == nil && at.StartBy.IsZero() && !at.lastAttempt {
		return " " + task.Id
	}
	var micros int64
	if !at.StartBy.IsZero() {
		micros = min(at.StartBy.UnixMilli(), 9e12) * 1000
	}
	ticket := strconv.AppendInt(append(make([]byte, 0, 96), ','), int64(at.Cost), 10)
	if at.lastAttempt {
		ticket[0] = '!'
	}
	ticket = append(strconv.AppendInt(append(ticket, ','), micros, 10), ',')
	for _, value := range at.values {
		ticket = append(append(ticket, value...), ',')
	}
	return string(append(append(ticket, ' '), task.Id...))
}

// Needs returns the fields that the policy reads from a job of the given type.
func (p *Policy) Needs(jobType string) (fields []string) {
	if p.Key != "" {
		fields = append(fields, p.Key)
	}
	for _, c := range p.columns {
		if c.Types == nil || slices.Contains(c.Types, jobType) {
			fields = append(fields, c.Per...)
		}
	}
	return fields
}
