package store

import (
	"context"
	"errors"
	"slices"
	"time"
)

var (
	peekScript    = load("peek.lua")
	admitScript   = load("admit.lua")
	recoverScript = load("recover.lua")
)

// Taken is the result of [Queue.Intake].
type Taken struct {
	// Sorted counts the jobs that were found due: tasks of stock clients, delayed jobs,
	// retries, and waiting jobs while the index is being built.
	Sorted int
	// Pending counts the tasks of stock clients among them.
	Pending int
	// Abandoned are runs whose lease has ended, for [Queue.Recover].
	Abandoned []*Claim
}

// Intake moves a bounded batch of due jobs into their lanes. Lua cannot read a job, so
// this reads them here and then moves those that have not changed meanwhile.
func (q *Queue) Intake(ctx context.Context, p *Policy) (Taken, error) {
	var taken Taken
	r := q.run(ctx, peekScript)
	version, sorting := r.Text(), r.Bool()
	if r.Err() == nil && version != p.Version {
		return taken, ErrStale
	}
	var sources []string
	var jobs []any
	for r.More() {
		source, ids, msgs, owners := r.Text(), r.List(), r.List(), r.List()
		sources, jobs = append(sources, source), slices.Grow(jobs, 4*msgs.Len())
		for msgs.More() {
			id, msg := ids.Text(), msgs.Text()
			task := decode(q.name, id, msg)
			at := p.Place(task)
			if source == "abandoned" {
				taken.Abandoned = append(taken.Abandoned, &Claim{Task: task, Policy: p, Placement: at, owner: owners.Text()})
				continue
			}
			jobs = append(jobs, id, msg, at.lane(), at.ticket(task))
			if taken.Sorted++; source == string(Pending) {
				taken.Pending++
			}
		}
		if err := errors.Join(ids.Err(), msgs.Err(), owners.Err()); err != nil {
			return Taken{}, err
		}
	}
	if r.Err() != nil || (taken.Sorted == 0 && !sorting) {
		return taken, r.Err()
	}
	args := append(appendList([]any{p.Version, p.KeyCapacity > 0}, sources), jobs...)
	return taken, readStatus(q.run(ctx, admitScript, args...))
}

// Recover settles abandoned runs, and returns how many no other worker had settled.
func (q *Queue) Recover(ctx context.Context, p *Policy, now time.Time, outcomes []*Outcome) (int, error) {
	args, err := appendOutcomes([]any{p.Version, day(now)}, p, outcomes)
	if err != nil {
		return 0, err
	}
	r := q.run(ctx, recoverScript, args...)
	if err := readStatus(r); err != nil {
		return 0, err
	}
	return int(r.Int()), r.Err()
}
