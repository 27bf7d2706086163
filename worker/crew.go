package worker

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/store"
)

// Claimed runs stand in the pool's line, and goroutines take them from its front, at
// most Concurrency at once. Each starts the next goroutine as it takes a run, so runs that
// block get one each, and runs that end at once share a few.
//
// Handlers that end sooner than Redis can answer would mostly be idle, so their pool
// claims ahead: more than it has free handlers for. If they turn slow, those runs go back.
const (
	// Runs are brisk if they take less than this on average, which no remote provider does.
	brisk = time.Millisecond
	// warmUp is how many brisk runs must complete in a row before a pool claims ahead.
	warmUp = 256
	// patience is how long runs wait for a handler before they go back. A pool claims
	// ahead what it should get through in a third of that.
	patience = 10 * time.Millisecond
)

// enlist puts runs in line. Like moving, recruit, end and reviewAhead, it needs the pool's mutex.
func (p *pool) enlist(runs []run) {
	for i := range runs {
		p.line = append(p.line, &runs[i])
	}
	if len(runs) > 0 && len(p.line) > p.concurrency-p.busy {
		p.impatience.Reset(patience)
	}
	p.recruit()
}

// moving reports whether a run in line has a free handler to go to.
func (p *pool) moving() bool { return len(p.line) > 0 && p.busy < p.concurrency }

func (p *pool) recruit() {
	if p.moving() && !p.recruiting {
		p.recruiting = true
		go p.work()
	}
}

// work executes runs for as long as the line moves.
func (p *pool) work() {
	for r := p.take(true); r != nil; r = p.take(false) {
		r.execute()
	}
}

func (p *pool) take(recruited bool) (r *run) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recruiting = p.recruiting && !recruited
	if !p.moving() {
		return nil
	}
	r, p.line[0] = p.line[0], nil
	p.line, p.busy = p.line[1:], p.busy+1
	if p.recruit(); !p.moving() {
		p.stepSignal.raise() // see gathering
	}
	return r
}

// finish frees a run's handler.
func (p *pool) finish(r *run) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy--
	p.recruit() // the handler may have ended its goroutine
	p.end(r)
}

// end hands a run's outcome to the steppers.
func (p *pool) end(r *run) {
	r.finished, p.ended, p.room = true, append(p.ended, r), p.room+1
	if len(r.Holds) > 0 {
		p.noteRefusal(r)
	}
	if !p.gathering() {
		p.stepSignal.raise()
	}
}

// reviewAhead decides from some runs that have ended how far to claim ahead. A lone handler
// never does, so that it keeps exact order. Jobs that run at most once stop it, since the
// death of a worker archives all that it has claimed.
func (p *pool) reviewAhead(ended []*run) {
	if len(ended) == 0 || p.concurrency == 1 {
		return
	}
	var total time.Duration
	for _, r := range ended {
		total += r.waited + r.Took
	}
	mean := max(total/time.Duration(len(ended)), 1)
	if p.streak += len(ended); mean > brisk || slices.ContainsFunc(ended, (*run).breaksStreak) {
		p.streak = 0
	}
	p.ahead = max(min(p.streak-warmUp, p.concurrency*int(patience/3/mean), steppers*store.MaxStep), 0)
}

func (r *run) breaksStreak() bool { return r.Next != store.Completed || r.Policy.MaxRetry(r.Task) == 0 }

// giveUp sends back the runs that found no free handler in time. The last goes first,
// since Redis finds a job's old place by looking from the front.
func (p *pool) giveUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.moving() {
		p.impatience.Reset(patience) // the process is short of CPU, not of handlers
		return
	}
	for _, r := range slices.Backward(p.line) {
		r.decide(false, errNotStarted)
		r.cancel(nil)
		p.end(r)
	}
	p.line, p.streak, p.ahead = nil, 0, 0
}
