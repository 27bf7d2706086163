package worker_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

func (f *fixture) explain(id string) queue.JobInfo {
	f.Helper()
	info, err := f.client.Explain(f.Context(), kind.Queue, id)
	f.must(err)
	return info
}

func (f *fixture) overview() queue.Overview {
	f.Helper()
	o, err := f.client.Overview(f.Context(), kind.Queue)
	f.must(err)
	return o
}

func (f *fixture) wantWait(w queue.Wait, on, words string) {
	f.Helper()
	if w.WaitingOn != on || !strings.Contains(w.Reason, words) {
		f.Errorf("waits on %q (%s), want %q and the words %q", w.WaitingOn, w.Reason, on, words)
	}
}

// A busy machine makes workers miss permits, which no forecast could know. So this test
// holds the forecast to the order of the real starts, and to their time from below; the
// benchmark holds it to their time from above.
func TestTheForecastMatchesRealStarts(t *testing.T) {
	account := worker.Limit{Name: "account", Rate: "40/s"}
	for name, c := range map[string]struct {
		limits  []worker.Limit
		load    func(f *fixture) (watched string)
		on      string
		seconds float64 // by arithmetic
	}{
		"keys take turns": {[]worker.Limit{account}, func(f *fixture) string {
			f.enqueueMany(500, args{User: "whale"})
			f.enqueueMany(10, args{User: "minnow"})
			f.enqueueMany(40, args{User: "me"})
			return f.enqueue(args{User: "me"})
		}, "account", 91.0 / 40},
		"priority and cost": {[]worker.Limit{{Name: "account", Rate: "100/s", Burst: 4}}, func(f *fixture) string {
			f.enqueueMany(500, args{User: "me"}, queue.Priority(-1))
			f.enqueueMany(30, args{User: "me"})
			f.enqueueMany(50, args{User: "urgent"}, queue.Priority(1), queue.Cost(4))
			return f.enqueue(args{User: "me"})
		}, "account", 227.0 / 100},
		"a key's rate binds once the others are done": {[]worker.Limit{account, {Name: "user", Rate: "10/s", Per: []string{"user"}}}, func(f *fixture) string {
			for i := range 7 {
				f.enqueueMany(4, args{User: fmt.Sprint(i)})
			}
			f.enqueueMany(20, args{User: "me"})
			return f.enqueue(args{User: "me"})
		}, "user", 0.8 + 1.6},
		"a window on another field": {[]worker.Limit{{Name: "phone", Window: "3/s", Per: []string{"phone"}}}, func(f *fixture) string {
			f.enqueueMany(30, args{User: "me", Phone: "other"})
			f.enqueueMany(7, args{User: "me", Phone: "mine"})
			return f.enqueue(args{User: "me", Phone: "mine"})
		}, "phone", 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, worker.Queue{Key: "user", Limits: c.limits})
			f.work(nil)
			f.must(f.client.Pause(t.Context(), kind.Queue))
			id := c.load(f)
			// A hold lets the forecast be made before anything has started.
			f.must(f.client.SlowDown(t.Context(), kind.Queue, queue.Target{}, time.Hour))
			f.must(f.client.Resume(t.Context(), kind.Queue))
			info, opens := f.explain(id), f.overview().Holds[0].Until
			f.wantWait(info.Wait, "slow_down", "The queue is slowed down")
			forecast := info.ETA.Sub(opens).Seconds()
			if forecast < c.seconds*0.9 || forecast > c.seconds*1.1 {
				t.Errorf("the forecast is %.2f s after the hold, want %.2f s", forecast, c.seconds)
			}

			began := time.Now()
			f.must(f.client.ClearSlowDown(t.Context(), kind.Queue, queue.Target{}))
			if soon := f.explain(id); time.Since(began) < 200*time.Millisecond {
				f.wantWait(soon.Wait, c.on, "allows")
			}
			var mine []start
			f.until("the job has started", func() bool {
				mine = where(f.started(), func(s start) bool { return s.id == id })
				return len(mine) > 0
			})
			ahead, took := len(where(f.started(), func(s start) bool { return s.at.Before(mine[0].at) })), mine[0].at.Sub(began).Seconds()
			t.Logf("forecast: %d ahead, %.2f s; real: %d ahead, %.2f s", info.Ahead, forecast, ahead, took)
			if max(info.Ahead-ahead, ahead-info.Ahead) > max(ahead/10, 4) || took < forecast*0.9 {
				t.Error("the forecast is off")
			}
		})
	}
}

func TestTheForecastFollowsASampleOfManyKeys(t *testing.T) {
	f := setUp(t, worker.Queue{Key: "user", Limits: []worker.Limit{{Name: "account", Rate: "1/s"}}})
	f.publish()
	f.enqueueMany(3000, args{User: "whale"})
	last := f.enqueue(args{User: "whale"})
	_, err := kind.EnqueueAll(t.Context(), f.client, func(yield func(args) bool) {
		for i := range 3000 {
			if !yield(args{User: fmt.Sprint(i % 1000)}) {
				return
			}
		}
	})
	f.must(err)
	fourth := f.enqueue(args{User: "500"})
	f.work(nil)
	for id, want := range map[string]float64{last: 6001, fourth: 3004} {
		if got := time.Until(f.explain(id).ETA).Seconds(); got < want*0.9 || got > want*1.1 {
			t.Errorf("the start is %.0f s away, want %.0f s", got, want)
		}
	}
	o := f.overview()
	if got := o.EmptyAt.Sub(o.Time).Seconds(); got < 6000*0.95 || got > 6000*1.08 || o.Keys[0].Key != "whale" || o.Keys[0].Waiting < 2950 {
		t.Errorf("empty in %.0f s, with the busiest key %+v", got, o.Keys[0])
	}
}

func TestAJobSaysWhatHoldsIt(t *testing.T) {
	f := setUp(t, worker.Queue{Key: "user", Limits: []worker.Limit{
		{Name: "daily", Quota: "100/day"}, {Name: "sending", Slots: 1, Per: []string{"user"}},
	}})
	ctx := t.Context()
	stop := f.run(func() *worker.Worker { w, _ := worker.New(f.rdb, f.config); return w }())
	f.enqueueMany(2, args{User: "a"})
	id := f.enqueue(args{User: "a"})
	info := f.explain(id)
	if f.wantWait(info.Wait, "no_worker", "No live worker"); info.Place != 3 || !info.ETA.IsZero() {
		t.Errorf("place %d and ETA %s, want 3 and none", info.Place, info.ETA)
	}
	stop()

	release := make(chan struct{})
	defer close(release)
	f.work(func(context.Context, *queue.Job[args]) error { <-release; return nil })
	f.awaitStarts(1)
	f.wantWait(f.explain(id).Wait, "sending", `Limit "sending" for "a" allows 1 running at once`)
	f.until("the start is counted", func() bool { return f.overview().Starts == 1 })
	o := f.overview()
	if k := o.Keys[0]; k.Waiting != 2 || k.Slots != 1 || k.SlotsInUse != 1 || o.Limits[1].InUse != 1 || !o.Limits[1].Binding ||
		*o.Limits[0].Room != 99 || o.Counts != (queue.Counts{Waiting: 2, Active: 1}) || o.Workers != 1 {
		t.Errorf("the overview is %+v", o)
	}

	f.must(f.client.Pause(ctx, kind.Queue))
	f.wantWait(f.explain(id).Wait, "pause", "The queue is paused")
	f.must(f.client.Resume(ctx, kind.Queue))

	f.must(f.client.PauseKey(ctx, kind.Queue, "a"))
	f.wantWait(f.explain(id).Wait, "pause", `The key "a" is paused`)
	if o := f.overview(); fmt.Sprint(o.PausedKeys) != "[a]" || !o.Keys[0].Paused || !o.EmptyAt.IsZero() {
		t.Errorf("the overview is %+v", o)
	}
	_, err := f.client.ResumeKey(ctx, kind.Queue, "a")
	f.must(err)

	f.must(f.client.SlowDown(ctx, kind.Queue, queue.Target{Key: []string{"a"}}, time.Hour))
	f.wantWait(f.explain(id).Wait, "slow_down", `The key "a" is slowed down`)

	daily := queue.Target{Limit: "daily"}
	f.must(f.client.Override(ctx, kind.Queue, daily, 1, 0))
	info = f.explain(f.enqueue(args{User: "b"}))
	midnight := time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)
	if f.wantWait(info.Wait, "daily", "1 per day"); info.ETA.Before(midnight) {
		t.Errorf("the ETA is %s, before the quota is back", info.ETA)
	}
	f.must(f.client.ClearOverride(ctx, kind.Queue, daily))
	f.awaitStarts(2)

	info = f.explain(f.enqueue(args{User: "c"}, queue.Delay(time.Hour)))
	if f.wantWait(info.Wait, "schedule", "delayed"); info.ETA.Sub(info.Due).Abs() > time.Second {
		t.Errorf("the ETA is %s, want %s", info.ETA, info.Due)
	}
}

func TestBusyHandlersAreNamedBeforeAnyRunHasEnded(t *testing.T) {
	f := setUp(t, worker.Queue{Concurrency: 2, Limits: []worker.Limit{{Name: "account", Rate: "100/s"}}})
	release := make(chan struct{})
	defer close(release)
	f.work(func(context.Context, *queue.Job[args]) error { <-release; return nil })
	f.enqueueMany(6, args{})
	id := f.enqueue(args{})
	f.awaitStarts(2)
	info, o := f.explain(id), f.overview()
	f.wantWait(info.Wait, "workers", "2 handlers")
	if f.wantWait(o.Wait, "workers", "2 handlers"); !info.ETA.IsZero() || !o.EmptyAt.IsZero() {
		t.Errorf("the job starts at %s and the queue is empty at %s, but there is no telling", info.ETA, o.EmptyAt)
	}
}

func TestAKeyWithOneJobWaitsOnTheQueuesLimit(t *testing.T) {
	f := setUp(t, worker.Queue{Key: "user", Limits: []worker.Limit{{Name: "account", Rate: "10/s"}}})
	f.work(func(context.Context, *queue.Job[args]) error { return nil })
	f.enqueueMany(500, args{User: "big"})
	f.awaitStarts(1)
	var small queue.KeyInfo
	f.until("the small key's job is seen waiting", func() bool {
		f.enqueue(args{User: "small"})
		keys := f.overview().Keys
		small = keys[len(keys)-1]
		return small.Key == "small" && small.Waiting > 0
	})
	f.wantWait(small.Wait, "account", "10 per second")
}

func TestAnUnavailableProviderIsNamed(t *testing.T) {
	f := setUp(t, worker.Queue{})
	f.work(func(context.Context, *queue.Job[args]) error { return worker.Unavailable(errors.New("refused")) })
	f.enqueue(args{})
	f.until("the breaker opens", func() bool { return f.overview().Cause == queue.ByBreaker })
	f.wantWait(f.overview().Wait, "breaker", "the provider is unavailable")
}

func TestAnOpenBreakerIsNamedAndCanBeReset(t *testing.T) {
	f := setUp(t, worker.Queue{Concurrency: 1})
	f.work(func(context.Context, *queue.Job[args]) error { return errors.New("down") })
	f.enqueueMany(300, args{})
	id := f.enqueue(args{})
	f.until("the breaker opens", func() bool { return f.overview().Cause == queue.ByBreaker })
	f.wantWait(f.explain(id).Wait, "breaker", "breaker is open")
	f.must(f.client.Pause(t.Context(), kind.Queue))
	f.must(f.client.ResetBreaker(t.Context(), kind.Queue, queue.Target{}))
	if open := f.overview().Breakers; len(open) > 0 {
		t.Errorf("still open: %+v", open)
	}
}

func TestAWrongTargetIsRefusedWithItsRemedy(t *testing.T) {
	f := setUp(t, worker.Queue{Limits: []worker.Limit{{Name: "phone", Rate: "1/s", Per: []string{"phone"}}}})
	f.publish()
	ctx, c := t.Context(), f.client
	second := func(_ queue.Tally, err error) error { return err }
	_, badCursor := c.List(ctx, "q", queue.Filter{}, "MSB4IHk", 0)
	for words, err := range map[string]error{
		`use one of ["phone"]`:  c.Override(ctx, "q", queue.Target{Limit: "fone"}, 1, 0),
		"give a value for each": c.Override(ctx, "q", queue.Target{Limit: "phone"}, 1, 0),
		"size: -1":              c.Override(ctx, "q", queue.Target{Limit: "phone"}, -1, 0),
		"has no key":            c.PauseKey(ctx, "q", "a"),
		"for: 0s":               c.SlowDown(ctx, "q", queue.Target{}, 0),
		"confirm with all":      second(c.CancelAll(ctx, "q", queue.Bulk{})),
		"is unknown":            second(c.RetryAll(ctx, "q", queue.Bulk{Filter: queue.Filter{State: "dead"}})),
		"cancel the jobs first": second(c.DeleteAll(ctx, "q", queue.Bulk{Filter: queue.Filter{State: queue.Waiting}})),
		"cursor:":               badCursor,
	} {
		if !errors.Is(err, queue.ErrBadRequest) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want a bad request with %q", err, words)
		}
	}
	if err := c.Pause(ctx, "typo"); !errors.Is(err, queue.ErrNoQueue) {
		t.Errorf("pausing an unknown queue gave %v", err)
	}
}
