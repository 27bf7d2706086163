package worker

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/store"
)

// tick is how often a pool looks at its queue when nothing has told it to.
const tick = time.Second

// A pool runs one queue in one process. Its steppers (step.go) trade the outcomes of
// ended runs for new claims, and each claim becomes a run (run.go) for its crew (crew.go).
type pool struct {
	queue       *store.Queue
	proposal    *store.Proposal
	tender      *store.Tender
	concurrency int
	lease       time.Duration
	log         *slog.Logger
	metrics     queueMetrics
	binders     map[string]binder // by job type
	handle      Handler
	base        context.Context // parent of the handlers' contexts

	policy   atomic.Pointer[store.Policy] // the one in force
	clock    clock
	slack    slack
	renewals atomic.Int32 // in flight
	workers  atomic.Int64 // on the queue, in all processes
	intakeMu sync.Mutex

	starts, startedCost atomic.Int64 // since the last step

	stepSignal, intakeSignal, tendSignal signal
	idle                                 chan struct{} // closed once stopped with nothing left

	mu          sync.Mutex
	runs        map[*run]struct{} // from claim until Redis has the outcome
	ended       []*run            // not yet in a step
	refusals    []*run            // ended with holds, and not yet settled
	room        int               // concurrency, less the unfinished runs and those asked for
	stepping    int               // steps in flight
	nextStep    time.Time         // when to ask for jobs, if there is room
	nextTick    time.Time         // when to step in any case
	pause       time.Duration     // for the next step to hold the queue
	contact     time.Time         // when a step was last answered
	lastStep    store.Mark        // which step that was
	lastApplied signal            // of the latest step
	stopping    bool
	stock       string // the stock server for which the pool stands by
	trouble     error  // with Redis, until a call succeeds
	sessions    []*store.Session
	intakeAt    time.Time // when intakeDue fires
	intakeDue   *time.Timer

	// See crew.go.
	line       []*run
	busy       int  // handlers
	recruiting bool // a goroutine is on its way to the line
	ahead      ahead
}

func newPool(w *Worker, i int, m *metrics) *pool {
	cfg := w.setup.Queues[i]
	q := store.Open(w.rdb, cfg.Name)
	p := &pool{
		queue: q, proposal: q.Propose(w.setup.policies[i], w.setup.tiers[i]),
		concurrency: cfg.Concurrency, room: cfg.Concurrency, lease: w.setup.Lease,
		log: w.log.With("queue", cfg.Name), metrics: m.forQueue(cfg.Name),
		binders: map[string]binder{}, runs: map[*run]struct{}{},
		stepSignal: newSignal(), intakeSignal: newSignal(), tendSignal: newSignal(), idle: make(chan struct{}),
	}
	p.tender = q.Tender(w.server.ID(), p.proposal)
	return p
}

// open readies the pool to run jobs, and reports whether it has any handler.
func (p *pool) open(ctx context.Context, middleware []Middleware) bool {
	if len(p.binders) == 0 {
		p.log.Warn("the queue has no handler here, so its jobs are left to other workers")
		return false
	}
	p.base, p.handle = context.WithoutCancel(ctx), chain(middleware)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intakeDue, p.ahead.timer = time.AfterFunc(tick, p.intakeSignal.raise), time.AfterFunc(patience, p.losePatience)
	return true
}

// Queue, Wake and Cancel make the pool a [store.Listener].
func (p *pool) Queue() *store.Queue { return p.queue }

func (p *pool) Wake() { p.stepWithin(wakeSpread(int(p.workers.Load()))) }

// wakeSpread is the time over which a queue's workers answer an announcement. All hear
// it, and in a large fleet their empty steps would keep Redis from the one that finds the job.
func wakeSpread(workers int) time.Duration {
	return time.Duration(max(workers-8, 0)) * 500 * time.Microsecond
}

// stepWithin has the pool ask for jobs at a random moment of the given time, or sooner.
func (p *pool) stepWithin(spread time.Duration) {
	now := time.Now()
	p.mu.Lock()
	if p.nextStep.After(now.Add(spread)) {
		p.nextStep = now.Add(rand.N(spread + 1)) //nolint:gosec // jitter
	}
	p.mu.Unlock()
	p.stepSignal.raise()
}

func (p *pool) Cancel(id string) {
	p.cancelWhere(ErrCancelled, func(r *run) bool { return r.id == id })
}

func (p *pool) cancelWhere(cause error, match func(*run) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for r := range p.runs {
		if match(r) {
			r.cancel(cause)
		}
	}
}

// stop ends claiming. The pool is idle once its runs are settled.
func (p *pool) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopping = true
	p.noteIfIdle()
}

func (p *pool) noteIfIdle() {
	if !p.stopping || len(p.runs) > 0 || p.stepping > 0 {
		return
	}
	select {
	case <-p.idle:
	default:
		close(p.idle)
	}
}

// standBy stops or resumes claiming, as a stock server comes or goes.
func (p *pool) standBy(stock string) {
	p.mu.Lock()
	was := p.stock
	p.stock = stock
	p.mu.Unlock()
	switch {
	case was == "" && stock != "":
		p.log.Warn("standing by: a stock asynq server reads this queue and heeds no limit; stop it, and this worker takes over", "server", stock)
	case was != "" && stock == "":
		p.log.Info("taking over: the last stock asynq server has gone")
		p.stepWithin(0)
	}
}

func (p *pool) standingBy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stock != ""
}

// report records how a call to Redis went, and logs when that changes.
func (p *pool) report(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	p.mu.Lock()
	was := p.trouble
	p.trouble = err
	p.mu.Unlock()
	if err != nil {
		p.metrics.redisErrors.Inc()
	}
	switch {
	case err != nil && was == nil:
		p.log.Error("jobs wait until Redis answers", "error", err)
	case err == nil && was != nil:
		p.log.Info("Redis answers again")
	}
}

func (p *pool) health() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopping {
		return ErrShutdown
	}
	return p.trouble
}

func (p *pool) appendRunning(running []store.Running) []store.Running {
	p.mu.Lock()
	defer p.mu.Unlock()
	for r := range p.runs {
		if !r.finished {
			running = append(running, store.Running{Task: r.Task, Started: r.startAt, Until: r.stopAt})
		}
	}
	return running
}

func (p *pool) closeSessions(ctx context.Context) (err error) {
	for _, session := range p.sessions {
		err = errors.Join(err, session.Close(ctx))
	}
	return err
}
