package worker

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/sluice/sluice/internal/store"
)

const (
	// steppers is how many steps a pool may have in flight, so that Redis works on
	// one batch while handlers work on another.
	steppers = 3
	// A timed queue asks for its next grant lookAhead before it, and gets those of
	// half as long again, so that a slow moment wastes no permit.
	lookAhead = 20 * time.Millisecond
	// Beyond this round trip, waiting for another step to return costs more than a small batch.
	distant = 400 * time.Microsecond
)

// A stepper is one session's series of steps.
type stepper struct {
	*pool
	session *store.Session
	// These are raised once the pool's step before this one, and this one, have been applied.
	before, applied signal
}

// step settles and claims until ctx ends.
func (p *pool) step(ctx context.Context) {
	s := stepper{pool: p, session: p.queue.Session()}
	p.mu.Lock()
	p.sessions = append(p.sessions, s.session)
	p.mu.Unlock()
	defer p.intakeDue.Stop()
	for ctx.Err() == nil {
		step, ended, wait := s.plan()
		if step == nil {
			sleep(ctx, wait, p.stepSignal)
			runtime.Gosched() // handlers that are about to return join this step
			continue
		}
		sent := time.Now()
		if result := s.call(ctx, step); result != nil {
			if step.Ahead > 0 {
				sleep(ctx, patience/3, s.before) // replies pass each other, and jobs should not
			}
			s.apply(step, ended, sent, result)
			s.applied.raise()
		}
	}
}

// plan takes the ended runs and the room for a step, or says how long none is due.
func (s *stepper) plan() (step *store.Step, ended []*run, wait time.Duration) {
	bounds, _ := s.clock.read()
	s.mu.Lock()
	defer s.mu.Unlock()
	want := max(min(s.room+s.ahead.runs, s.batch()), 0)
	if s.stopping || s.stock != "" {
		want = 0
	}
	due := s.nextTick
	if want > 0 && s.nextStep.Before(due) {
		due = s.nextStep
	}
	if s.stopping {
		due = bounds.at.Add(tick)
	}
	if wait = due.Sub(bounds.at); wait > 0 && len(s.ended) == 0 {
		return nil, nil, wait
	}
	// Nearby, a small batch does better to wait for the step in flight.
	small := len(s.ended) < s.batch()/2 && (wait > 0 || want < s.batch())
	if (s.gathering() || (s.stepping > 0 && small && bounds.blur() < distant)) && bounds.at.Before(s.nextTick) {
		return nil, nil, s.nextTick.Sub(bounds.at)
	}

	n := min(len(s.ended), store.MaxStep)
	ended, s.ended = s.ended[:n:n], s.ended[n:]
	step = &store.Step{Want: want, Ahead: min(max(want-s.room, 0), want), Lease: s.lease, Pause: s.pause, Tally: s.takeTally(), Outcomes: make([]*store.Outcome, n)}
	for i, r := range ended {
		step.Outcomes[i] = &r.Outcome
	}
	s.reviewAhead(ended)
	s.applied = newSignal()
	s.before, s.lastApplied = s.lastApplied, s.applied
	s.room, s.stepping, s.pause, s.nextTick = s.room-want, s.stepping+1, 0, bounds.at.Add(tick)
	if want > 0 {
		s.nextStep = s.nextTick
	}
	if len(s.ended) > 0 {
		s.stepSignal.raise()
	}
	return step, ended, 0
}

// batch is the most that one step asks for: half of a large pool, so that two steps overlap.
func (p *pool) batch() int {
	return min(max((p.concurrency+p.ahead.runs)/2, min(p.concurrency, 16)), store.MaxStep)
}

// gathering reports whether runs that no goroutine has taken up yet may fill the next step.
func (p *pool) gathering() bool { return p.moving() && len(p.ended) < p.batch() }

// call repeats the step until Redis answers it or ctx ends. Giving up sooner would
// strand the jobs that a step with a lost reply has claimed.
func (s *stepper) call(ctx context.Context, step *store.Step) *store.Stepped {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		s.time(step)
		sent := time.Now()
		result, err := s.session.Step(ctx, step)
		if err == nil {
			s.observe(sent, result.Now)
			s.report(ctx, nil)
			return result
		}
		if errors.Is(err, store.ErrStale) {
			if err = s.reload(ctx); err == nil {
				continue
			}
		}
		if s.report(ctx, err); !sleep(ctx, pause, nil) {
			return nil
		}
	}
}

// time fits the step to the policy in force and to the distance from Redis.
func (s *stepper) time(step *store.Step) {
	bounds, trip := s.clock.read()
	s.mu.Lock()
	defer s.mu.Unlock()
	step.Policy, step.Now = s.policy.Load(), bounds.low
	step.Early, step.Lead, step.Horizon = 0, 0, 0
	if tolerance, timed := step.Policy.Tolerance(); timed {
		// Half of the tolerance is kept for timers and the scheduler.
		slack := s.slack.at(bounds.at)
		step.Early = max(bounds.blur()-tolerance/2, 0) + slack
		step.Lead = max(trip*5/4-tolerance/2, 0) + slack
		step.Horizon = step.Lead + max(lookAhead*3/2, 2*trip)
	}
	// What Redis may have forgotten was granted before the pool's last answer, or at
	// most a tick after it. The pause ends when that would no longer count.
	step.PauseIfLost = 0
	if memory := step.Policy.Memory(s.lease); memory > 0 {
		step.Last = s.lastStep
		step.PauseIfLost = min(memory, memory+tick-bounds.at.Sub(s.contact)) + step.Horizon
	}
}

// apply starts the claimed jobs and plans the next step.
func (s *stepper) apply(step *store.Step, ended []*run, sent time.Time, result *store.Stepped) {
	bounds, _ := s.clock.read()
	runs := make([]run, len(result.Claims))
	for i := range runs {
		runs[i].init(s.pool, &result.Claims[i], bounds, step.Early, sent)
	}
	next := bounds.after(result.NextClaim).Add(-step.Lead - (step.Horizon-step.Lead)*2/3)
	if !result.NextClaim.After(result.Now) {
		next = time.Time{}
	}

	s.mu.Lock()
	for _, r := range ended {
		delete(s.runs, r)
	}
	for i := range runs {
		s.runs[&runs[i]] = struct{}{}
		if s.pause > 0 || s.stopping {
			runs[i].cancel(ErrShutdown) // not to be started
		}
	}
	s.applyRefusals(runs, ended)
	s.room, s.stepping, s.contact = s.room+step.Want-len(runs), s.stepping-1, bounds.at
	s.lastStep = result.Mark
	s.ahead.noteSupply(step, result)
	if next.Before(s.nextStep) {
		s.nextStep = next
	}
	// Replies may pass each other, so a time that is still to come is only brought forward.
	if at := bounds.after(result.NextIntake); at.Before(s.intakeAt) || s.intakeAt.Before(bounds.at) {
		s.intakeAt = at
		s.intakeDue.Reset(at.Sub(bounds.at))
	}
	s.noteIfIdle()
	s.enlist(runs)
	s.mu.Unlock()

	if result.Lost {
		s.log.Warn("Redis has lost recent writes: holding the queue until the starts that it forgot no longer count", "for", step.PauseIfLost)
	}
	if result.Fenced > 0 {
		s.log.Warn("outcomes came after their leases had ended, and were ignored", "jobs", result.Fenced)
	}
}

// observe feeds the clock. A jump ahead refills every limit, so the queue is held for it.
func (p *pool) observe(sent, redisTime time.Time) {
	jump := p.clock.observe(sent, time.Now(), redisTime)
	if policy := p.policy.Load(); jump > 0 && policy != nil {
		p.log.Warn("Redis's clock jumped ahead", "by", jump)
		p.mu.Lock()
		p.pause = max(p.pause, min(jump, policy.Memory(p.lease)))
		p.mu.Unlock()
	}
}
