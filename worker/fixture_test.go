package worker_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/proctest"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/workertest"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

const patience = proctest.Patience

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

type args struct {
	User  string `json:"user"`
	Phone string `json:"phone,omitempty"`
	N     int    `json:"n"`
}

var kind = queue.Kind[args]{Queue: "q", Type: "job"}

type handler = func(context.Context, *queue.Job[args]) error

type start struct {
	args
	id      string
	attempt int
	at      time.Time
}

// A fixture is a Redis, a client, and a record of every start by its workers.
type fixture struct {
	*testing.T
	rdb    *redis.Client
	client *queue.Client
	config worker.Config

	mu     sync.Mutex
	starts []start
}

func setUp(t *testing.T, q worker.Queue) *fixture {
	t.Parallel()
	q.Name = kind.Queue
	if q.Retry.Base == 0 {
		q.Retry.Base = time.Millisecond
	}
	rdb := redistest.New(t)
	return &fixture{
		T: t, rdb: rdb, client: queue.NewClient(rdb),
		config: worker.Config{Queues: []worker.Queue{q}, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))},
	}
}

// work starts a worker, and returns a function that stops it. A nil handler succeeds.
func (f *fixture) work(handle handler) (stop func()) {
	return f.run(f.newWorker(handle))
}

func (f *fixture) newWorker(handle handler) *worker.Worker {
	w, err := worker.New(f.rdb, f.config)
	f.must(err)
	for _, q := range f.config.Queues {
		worker.Handle(w, queue.Kind[args]{Queue: q.Name, Type: kind.Type}, f.recording(handle))
	}
	return w
}

func (f *fixture) recording(handle handler) handler {
	return func(ctx context.Context, job *queue.Job[args]) error {
		s := start{args: job.Args, id: job.ID, attempt: job.Attempt, at: time.Now()}
		f.mu.Lock()
		f.starts = append(f.starts, s)
		f.mu.Unlock()
		if handle == nil {
			return nil
		}
		return handle(ctx, job)
	}
}

func (f *fixture) run(w *worker.Worker) (stop func()) { return workertest.Start(f.T, w) }

// publish puts the policy in force without running any job.
func (f *fixture) publish() {
	w, err := worker.New(f.rdb, f.config)
	f.must(err)
	f.run(w)()
}

func (f *fixture) must(err error) {
	f.Helper()
	expect.NoError(f, err)
}

func (f *fixture) enqueue(a args, options ...queue.Option) string {
	f.Helper()
	id, err := kind.Enqueue(f.Context(), f.client, a, options...)
	f.must(err)
	return id
}

// enqueueMany numbers n copies of a from 0.
func (f *fixture) enqueueMany(n int, a args, options ...queue.Option) {
	f.Helper()
	all := make([]args, n)
	for i := range all {
		all[i] = args{User: a.User, Phone: a.Phone, N: i}
	}
	_, err := kind.EnqueueAll(f.Context(), f.client, slices.Values(all), options...)
	f.must(err)
}

func (f *fixture) until(what string, done func() bool) {
	f.Helper()
	expect.Eventually(f, what, done)
}

func (f *fixture) started() []start {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(f.starts), func(a, b start) int { return a.at.Compare(b.at) })
}

func (f *fixture) awaitStarts(n int) []start {
	f.Helper()
	f.until("enough jobs have started", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return len(f.starts) >= n
	})
	return f.started()
}

func (f *fixture) status(id string) queue.Status {
	f.Helper()
	s, err := f.client.Status(f.Context(), kind.Queue, id)
	f.must(err)
	return s
}

func (f *fixture) awaitState(id string, state queue.State) queue.Status {
	f.Helper()
	f.until("the job is "+string(state), func() bool { return f.status(id).State == state })
	return f.status(id)
}

func (f *fixture) inspector() *asynq.Inspector { return asynq.NewInspectorFromRedisClient(f.rdb) }

// peak returns the most starts in any window of the given length.
func peak(starts []start, window time.Duration) (most int) {
	first := 0
	for last, s := range starts {
		for s.at.Sub(starts[first].at) >= window {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}

func where(starts []start, keep func(start) bool) []start {
	return slices.DeleteFunc(slices.Clone(starts), func(s start) bool { return !keep(s) })
}

func ofUser(starts []start, user string) []start {
	return where(starts, func(s start) bool { return s.User == user })
}

func numbers(starts []start) (ns []int) {
	for _, s := range starts {
		ns = append(ns, s.N)
	}
	return ns
}

// A gauge finds the most handlers that ran at once for any one name.
type gauge struct {
	mu   sync.Mutex
	now  map[string]int
	most int
}

func (g *gauge) hold(name string, d time.Duration) {
	g.add(name, 1)
	time.Sleep(d)
	g.add(name, -1)
}

func (g *gauge) add(name string, n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.now == nil {
		g.now = map[string]int{}
	}
	g.now[name] += n
	g.most = max(g.most, g.now[name])
}

func (g *gauge) peak() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.most
}

func untilCancelled(ctx context.Context, _ *queue.Job[args]) error {
	<-ctx.Done()
	return ctx.Err()
}

// use moves the fixture to another Redis.
func (f *fixture) use(rdb *redis.Client) { f.rdb, f.client = rdb, queue.NewClient(rdb) }

func (f *fixture) awaitDrained() {
	f.Helper()
	f.until("the queue has drained", func() bool {
		info, err := f.inspector().GetQueueInfo(kind.Queue)
		return err == nil && info.Size == info.Archived+info.Completed
	})
}

// never watches for a while for something that would happen at once.
func (f *fixture) never(what string, happened func() bool) {
	f.Helper()
	if time.Sleep(500 * time.Millisecond); happened() {
		f.Error(what)
	}
}
