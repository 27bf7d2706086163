package worker

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/store"
)

// Handlers that end sooner than Redis can answer would mostly be idle, so their pool claims
// ahead: it keeps a surplus of runs in line, for which no handler is free yet. The surplus
// goes back if handlers turn slow or fail. The pool's mutex guards all of this.
const (
	// Runs are brisk if they take less than this on average, which no remote provider does.
	brisk = time.Millisecond
	// warmUp is how many brisk runs must complete in a row before a pool claims ahead.
	warmUp = 256
	// patience is how long a surplus lasts before it goes back. A pool claims ahead what
	// it should get through in a third of that.
	patience = 10 * time.Millisecond
)

type ahead struct {
	runs    int  // how many may be claimed beyond the room
	streak  int  // of brisk runs
	failing bool // the last run did not complete
	spurned bool // a surplus went back, and so does any that was on its way
	timer   *time.Timer
}

// reviewAhead decides from some runs that have ended how far to claim ahead.
// A lone handler never does, so that it keeps exact order.
func (p *pool) reviewAhead(ended []*run) {
	if len(ended) == 0 || p.concurrency == 1 {
		return
	}
	var total time.Duration
	for _, r := range ended {
		total += r.waited + r.Took
	}
	a, mean := &p.ahead, max(total/time.Duration(len(ended)), 1)
	if a.streak += len(ended); mean > brisk || slices.ContainsFunc(ended, (*run).breaksStreak) {
		a.streak = 0
	}
	a.runs = max(min(a.streak-warmUp, p.concurrency*int(patience/3/mean), steppers*store.MaxStep), 0)
	a.spurned = a.spurned && a.runs == 0
}

func (r *run) breaksStreak() bool { return r.Next != store.Completed || r.Policy.MaxRetry(r.Task) == 0 }

// noteSupply starts claiming ahead from nothing again if producers or limits set the pace.
func (a *ahead) noteSupply(step *store.Step, result *store.Stepped) {
	switch {
	case result.Cautious:
		a.streak, a.runs = 0, 0
	case len(result.Claims) < step.Want && result.NextIntake.After(result.Now):
		a.streak, a.runs = min(a.streak, warmUp), 0
	}
}

// noteEnding spurns the surplus at the first sign of an outage, so that a breaker can stop it.
func (p *pool) noteEnding(r *run) {
	failed := r.Next != store.Completed
	if r.Signal == store.Down || (failed && p.ahead.failing) {
		p.spurn()
	}
	p.ahead.failing = failed
}

func (p *pool) surplus() []*run { return p.line[min(p.concurrency-p.busy, len(p.line)):] }

func (p *pool) watchSurplus() {
	switch {
	case len(p.surplus()) == 0:
	case p.ahead.spurned:
		p.spurn()
	default:
		p.ahead.timer.Reset(patience)
	}
}

func (p *pool) losePatience() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.surplus()) > 0 {
		p.spurn()
	}
}

// spurn sends the surplus back. The last run goes first, since Redis looks for a job's
// old place from the front.
func (p *pool) spurn() {
	surplus := p.surplus()
	p.line = p.line[:len(p.line)-len(surplus)]
	p.ahead.streak, p.ahead.runs, p.ahead.spurned = 0, 0, true
	for _, r := range slices.Backward(surplus) {
		r.decide(false, errNotStarted)
		r.cancel(nil)
		p.end(r)
	}
	clear(surplus)
}
