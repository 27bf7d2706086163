package worker

// Claimed runs stand in the pool's line, and goroutines take them from its front, at
// most Concurrency at once. Each starts the next goroutine as it takes a run, so runs that
// block get one each, and runs that end at once share a few.

// enlist puts runs in line. Like moving, recruit and end, it needs the pool's mutex.
func (p *pool) enlist(runs []run) {
	for i := range runs {
		p.line = append(p.line, &runs[i])
	}
	if len(runs) > 0 {
		p.watchSurplus()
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
	p.end(r)
	p.noteEnding(r)
	p.recruit() // the handler may have ended its goroutine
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
