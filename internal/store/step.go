package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/script"
)

var stepScript = load("step.lua")

// MaxStep bounds the outcomes and the claims of one step, which keeps its script to
// a few milliseconds.
const MaxStep = 128

// planLife is how long a plan is reused. Short, so a quota follows its zone's offset.
const planLife = time.Minute

// A Step settles the runs that have ended and claims the next jobs.
type Step struct {
	Policy   *Policy
	Outcomes []*Outcome
	Tally    Tally
	// Want is how many jobs the worker asks for. For the last Ahead of them no handler is free.
	Want, Ahead int
	Lease       time.Duration
	// Now is the worker's estimate of Redis's time, for limits that follow the calendar.
	Now time.Time
	// Starts are granted from Lead until Horizon after Redis gets the call.
	Lead, Horizon time.Duration
	// Early is how long before its granted time the worker may start a job.
	Early time.Duration
	// Pause holds the queue for that long.
	Pause time.Duration
	// PauseIfLost holds the queue for that long if Redis has forgotten the step Last,
	// which may be another session's.
	PauseIfLost time.Duration
	Last        Mark
}

// A Mark names a step that Redis has answered. The zero Mark is never forgotten.
type Mark struct {
	session string
	serial  int64
}

// Stepped is the result of a [Step].
type Stepped struct {
	// Now is Redis's time at some moment between the call and its reply.
	Now    time.Time
	Claims []Claim
	// NextClaim is when another job could start, and NextIntake when one will be due
	// for [Queue.Intake], as far as Redis knows now.
	NextClaim, NextIntake time.Time
	// Fenced counts outcomes that were ignored, because the job has another owner.
	Fenced int
	Paused bool
	// Cautious says that the step ended at a job on its last attempt, which is never claimed ahead.
	Cautious bool
	// Lost says that Redis had forgotten the last step, and the queue is now held.
	Lost bool
	Mark Mark
}

// A Session makes one step at a time. After an error other than [ErrStale] the step
// may have happened: the next one must be the same, and gets the jobs that it claimed.
type Session struct {
	queue  *Queue
	id     string
	serial int64

	plan      []byte
	planFor   *Policy
	plannedAt time.Time
}

// Session returns a new session on the queue.
func (q *Queue) Session() *Session { return &Session{queue: q, id: NewID(), serial: 1} }

// Step makes the call.
func (s *Session) Step(ctx context.Context, step *Step) (*Stepped, error) {
	args, err := s.encode(step)
	if err != nil {
		return nil, err
	}
	result, err := s.decode(ctx, s.queue.run(ctx, stepScript, args...), step)
	if err == nil {
		s.serial++
	}
	return result, err
}

// Close deletes the record of the last step, which would otherwise expire.
func (s *Session) Close(ctx context.Context) error {
	return s.queue.rdb.Del(ctx, s.queue.own+"session:"+s.id).Err()
}

func (s *Session) encode(step *Step) ([]any, error) {
	if s.planFor != step.Policy || step.Now.Sub(s.plannedAt).Abs() > planLife {
		s.plan, s.planFor, s.plannedAt = step.Policy.plan(step.Now), step.Policy, step.Now
	}
	var (
		n           = len(step.Outcomes)
		ids, owners = make([]string, 0, n), make([]string, 0, n)
		others      []*Outcome
		changes     limitChanges
	)
	for _, o := range step.Outcomes {
		if o.plain() {
			ids, owners = append(ids, o.Task.Id), append(owners, o.owner)
		} else {
			others = append(others, o)
		}
		changes.add(o)
	}
	args := append(make([]any, 0, 24+3*n),
		s.id, s.serial, step.Policy.Version, s.plan, day(step.Now), step.Lease.Microseconds(),
		step.Pause.Microseconds(), step.PauseIfLost.Microseconds(), step.Last.session, step.Last.serial,
		step.Want, step.Ahead, step.Early.Microseconds(), step.Lead.Microseconds(), step.Horizon.Microseconds())
	args = appendSignals(appendTally(args, step.Tally, step.Outcomes), step.Outcomes)
	args, err := appendOutcomes(appendList(appendList(args, ids), owners), step.Policy, others)
	return changes.appendTo(args, step.Now), err
}

func (s *Session) decode(ctx context.Context, r *script.Reply, step *Step) (*Stepped, error) {
	status, now, granted := r.Text(), r.Time(), r.Time()
	result := &Stepped{
		Now: now, NextClaim: now.Add(r.Duration()), NextIntake: now.Add(r.Duration()), Fenced: int(r.Int()),
		Paused: status == "paused", Lost: status == "lost", Mark: Mark{s.id, s.serial},
	}
	switch {
	case r.Err() != nil:
		return nil, r.Err()
	case status == "stale":
		return nil, ErrStale
	case status != "ok" && !result.Paused && !result.Lost:
		return nil, fmt.Errorf("step replied with the unknown status %q", status)
	}
	ids, owners, msgs, times := r.List(), r.List(), r.List(), r.List()
	outage, heldBy := r.Bool(), r.Text()
	result.Cautious = r.Bool()
	result.Claims = make([]Claim, 0, ids.Len())
	large := map[int]string{}
	for ids.More() {
		c := Claim{Policy: step.Policy, owner: owners.Text(), First: granted, Last: granted.Add(limit.Day), Outage: outage, HeldBy: heldBy}
		id, msg := ids.Text(), msgs.Text()
		if times.More() {
			c.First, c.Last = granted.Add(times.Duration()), granted.Add(times.Duration())
		}
		if c.owner != "" && msg == "" {
			large[len(result.Claims)] = id
		} else if c.owner != "" {
			c.Task = decode(s.queue.name, id, msg)
		}
		result.Claims = append(result.Claims, c)
	}
	err := errors.Join(ids.Err(), owners.Err(), msgs.Err(), times.Err())
	if err == nil && len(large) > 0 {
		err = s.queue.readLarge(ctx, result.Claims, large)
	}
	result.Claims = slices.DeleteFunc(result.Claims, func(c Claim) bool { return c.Task == nil })
	for i := range result.Claims {
		result.Claims[i].Placement = step.Policy.Place(result.Claims[i].Task)
	}
	return result, err
}

// day names asynq's daily statistics.
func day(now time.Time) string { return now.UTC().Format(time.DateOnly) }
