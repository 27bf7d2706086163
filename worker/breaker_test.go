package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/proctest"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

var errDown = errors.New("the provider is down")

func (f *fixture) breakers() []store.BreakerState {
	all, err := store.Open(f.rdb, kind.Queue).Breakers(f.Context(), 1000)
	f.must(err)
	return all
}

func (f *fixture) awaitBreaker() store.BreakerState {
	f.Helper()
	f.until("a breaker opens", func() bool { return len(f.breakers()) > 0 })
	return f.breakers()[0]
}

func (f *fixture) heldUnder(name string) []limit.Entry {
	page, _, err := limit.Control(f.rdb, name).Holds(f.Context(), 0)
	f.must(err)
	return page
}

func (f *fixture) archivedJobs() int {
	return int(f.rdb.ZCard(f.Context(), "asynq:{q}:archived").Val())
}

func TestInAnOutageJobsWaitWhileOneAtATimeProbes(t *testing.T) {
	for name, key := range map[string]string{"without keys": "", "with keys": "user"} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, worker.Queue{Key: key, Concurrency: 4, Retry: worker.Retry{Max: new(2)}})
			for i := range 4 {
				f.enqueueMany(50, args{User: fmt.Sprint(i)})
			}
			var recovered, probing atomic.Bool
			var probes gauge
			var done atomic.Int32
			handle := func(context.Context, *queue.Job[args]) error {
				if recovered.Load() {
					done.Add(1)
					return nil
				} else if probing.Load() {
					probes.hold("", 400*time.Millisecond) // longer than the gap between probes
				}
				return errDown
			}
			f.work(handle)
			f.work(handle)
			if b := f.awaitBreaker(); !b.Queue || b.State != "open" {
				t.Fatalf("breaker: %+v", b)
			}
			f.until("the runs from before have ended", func() bool { return f.rdb.LLen(t.Context(), "asynq:{q}:active").Val() == 0 })
			probing.Store(true)
			calls := len(f.awaitStarts(len(f.started()) + 3))
			recovered.Store(true)
			f.until("every job is done", func() bool { return done.Load() == 200 })
			if probes.peak() != 1 || calls > 60 {
				t.Errorf("%d probes at once, and %d calls in the outage", probes.peak(), calls)
			}
			f.until("the breakers have closed", func() bool { return len(f.breakers()) == 0 })
		})
	}
}

func TestTheRateRampsBackAfterAnOutage(t *testing.T) {
	f := setUp(t, worker.Queue{Concurrency: 1})
	f.enqueueMany(10, args{})
	var failed atomic.Bool
	f.work(func(context.Context, *queue.Job[args]) error {
		if !failed.Swap(true) {
			return worker.Unavailable(errDown)
		}
		return nil
	})
	s := f.awaitStarts(5) // the refusal, the probe, and the ramp
	if s[1].N != 0 || s[1].attempt != 1 || s[1].at.Sub(s[0].at) < time.Second || s[4].at.Sub(s[1].at) < 200*time.Millisecond {
		t.Errorf("starts: %+v", s)
	}
}

func TestOneTenantsFailuresOpenOnlyItsBreaker(t *testing.T) {
	for name, failure := range map[string]error{"plain": errDown, "refused account": worker.Unavailable(errDown)} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, worker.Queue{Key: "user", Concurrency: 4})
			f.enqueueMany(200, args{User: "a b"})
			var mended atomic.Bool
			f.work(func(_ context.Context, job *queue.Job[args]) error {
				if job.Key != "good" && !mended.Load() {
					return failure
				}
				return nil
			})
			f.awaitBreaker()
			f.enqueueMany(200, args{User: "good"})
			f.until("the other tenant is done", func() bool { return len(ofUser(f.started(), "good")) == 200 })
			if all := f.breakers(); len(all) != 1 || all[0].Queue || all[0].Key != "a b" {
				t.Fatalf("breakers: %+v", all)
			}
			mended.Store(true)
			f.must(store.Open(f.rdb, kind.Queue).ResetBreaker(t.Context(), "a b"))
			if all := f.breakers(); len(all) != 0 {
				t.Errorf("after a reset: %+v", all)
			}
			f.until("the queue is empty", func() bool { return f.rdb.ZCard(t.Context(), "asynq:{q}:g:sluice").Val() == 0 })
		})
	}
}

func TestAnUnavailableProviderIsAWarning(t *testing.T) {
	f := setUp(t, worker.Queue{})
	var log strings.Builder
	f.config.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	f.enqueueMany(1, args{})
	stop := f.work(func(context.Context, *queue.Job[args]) error { return worker.Unavailable(errDown) })
	f.awaitBreaker()
	stop()
	if !strings.Contains(log.String(), errDown.Error()) {
		t.Errorf("the log has no reason: %q", log.String())
	}
}

func TestAJobOfAKeyWithAnOpenBreakerIsToldSo(t *testing.T) {
	for name, key := range map[string]string{"plain": "acme", "escaped": "a b", "hashed": strings.Repeat("x", 300)} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, worker.Queue{Key: "user", Concurrency: 1})
			f.enqueueMany(5, args{User: key})
			id := f.enqueue(args{User: key})
			f.work(func(context.Context, *queue.Job[args]) error { return worker.Unavailable(errDown) })
			f.awaitBreaker()
			info := f.explain(id)
			if f.wantWait(info.Wait, "breaker", "The breaker of the key"); !info.ETA.IsZero() {
				t.Errorf("the ETA is %s, want none", info.ETA)
			}
			f.wantWait(f.overview().Wait, "breaker", "The breaker of the key")
		})
	}
}

func TestTheLogSaysWhenABreakerOpensAndCloses(t *testing.T) {
	for whose, key := range map[string]string{"the queue's": "", "a key's": "user"} {
		t.Run(whose, func(t *testing.T) {
			f := setUp(t, worker.Queue{Key: key})
			var log proctest.Buffer
			f.config.Logger = slog.New(slog.NewTextHandler(&log, nil))
			f.enqueueMany(3, args{User: "ann@example.com"})
			opened, closed := whose+" breaker has opened", whose+" breaker has closed"
			stop := f.work(func(context.Context, *queue.Job[args]) error {
				if strings.Contains(log.String(), opened) {
					return nil
				}
				return worker.Unavailable(errDown)
			})
			f.until(closed, func() bool { return strings.Contains(log.String(), closed) })
			stop()
			if text := log.String(); strings.Count(text, "breaker has") != 2 || strings.Contains(text, "ann@") || len(f.breakers()) > 0 {
				t.Errorf("with the breakers %+v, the log is:\n%s", f.breakers(), text)
			}
		})
	}
}

func TestJobsThatFailForTheirOwnReasonsReachTheArchive(t *testing.T) {
	for name, c := range map[string]struct {
		jobs, attempts int
		err            error
		off, opens     bool
	}{
		"a few":              {jobs: 10, attempts: 6, err: errDown},
		"permanent":          {jobs: 100, attempts: 1, err: worker.Permanent(errDown)},
		"breaker off":        {jobs: 100, attempts: 6, err: errDown, off: true},
		"all that there are": {jobs: 55, attempts: 6, err: errDown, opens: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, worker.Queue{Retry: worker.Retry{Max: new(5)}, Breaker: worker.Breaker{Off: c.off}})
			f.enqueueMany(c.jobs, args{})
			f.work(func(context.Context, *queue.Job[args]) error { return c.err })
			f.until("all are archived", func() bool { return f.archivedJobs() == c.jobs })
			if n, all := len(f.started()), f.breakers(); n != c.jobs*c.attempts || (len(all) > 0) != c.opens {
				t.Errorf("%d starts; breakers: %+v", n, all)
			}
		})
	}
}

func TestAJobThatProbesAgainSpendsNoAttemptWhileUntriedJobsWait(t *testing.T) {
	f := setUp(t, worker.Queue{Concurrency: 1, Retry: worker.Retry{Max: new(1)}})
	f.enqueueMany(100, args{})
	f.work(func(context.Context, *queue.Job[args]) error { return errDown })
	f.awaitBreaker()
	id := f.enqueue(args{User: "urgent"}, queue.Priority(1))
	f.until("it has failed twice", func() bool { return len(ofUser(f.started(), "urgent")) == 2 && f.status(id).State != queue.Active })
	if s := f.status(id); s.State == queue.Archived {
		t.Errorf("status: %+v", s)
	}
}

func TestASlowDownCanNameALimit(t *testing.T) {
	f := setUp(t, worker.Queue{Key: "user", Concurrency: 1, Limits: []worker.Limit{{Name: "phone", Window: "100/s", Per: []string{"phone"}}}})
	f.publish()
	held := f.enqueue(args{Phone: "1"})
	f.enqueue(args{Phone: "1", N: 1})
	f.enqueue(args{Phone: "2", N: 2})
	var refused atomic.Bool
	f.work(func(context.Context, *queue.Job[args]) error {
		if !refused.Swap(true) {
			return worker.SlowDownLimit("phone", time.Hour, errors.New("too often"))
		}
		return nil
	})
	f.awaitStarts(2)
	if holds, s := f.heldUnder("q/phone"), f.status(held); len(holds) != 1 || holds[0].Key[0] != "1" || s.Error != "too often" {
		t.Errorf("holds: %+v; status: %+v", holds, s)
	}
	f.must(limit.Control(f.rdb, "q/phone").ClearHold(t.Context(), "1"))
	if got := numbers(f.awaitStarts(4)); !slices.Equal(got, []int{0, 2, 0, 1}) {
		t.Errorf("order: %v", got)
	}
}

func TestRefusalsOfSeveralKeysInARowHoldTheQueue(t *testing.T) {
	f := setUp(t, worker.Queue{Key: "user", Concurrency: 1})
	f.work(func(_ context.Context, job *queue.Job[args]) error {
		if job.Key == "good" {
			return nil
		}
		return worker.SlowDown(time.Hour, nil)
	})
	for i, user := range strings.Fields("a b c d good e f g h") {
		f.enqueue(args{User: user})
		f.awaitStarts(i + 1)
	}
	f.enqueue(args{User: "i"})
	f.until("the queue is held", func() bool { return len(f.heldUnder(store.QueueSwitch("q"))) == 1 })
	if wait := time.Until(f.heldUnder(store.QueueSwitch("q"))[0].Until); len(f.started()) != 10 || wait > time.Minute {
		t.Errorf("held for %s after %d starts", wait, len(f.started()))
	}
}

func TestSlowDownsAreBoundedInLengthAndNumber(t *testing.T) {
	f := setUp(t, worker.Queue{Retry: worker.Retry{Max: new(1)}, SlowDowns: worker.SlowDowns{Max: 3, Cap: time.Millisecond}})
	f.work(func(context.Context, *queue.Job[args]) error { return worker.SlowDown(time.Hour, errors.New("429")) })
	if s := f.awaitState(f.enqueue(args{}), queue.Archived); s.Error != "refused more than 3 times: 429" || len(f.started()) != 5 {
		t.Errorf("archived with %q after %d starts", s.Error, len(f.started()))
	}
}

func TestASpentQuotaIsProbedByOneJobBeforeItsReset(t *testing.T) {
	f := setUp(t, worker.Queue{Key: "user", Concurrency: 1, Retry: worker.Retry{Max: new(0)}})
	f.enqueueMany(5, args{User: "a"})
	f.work(func(context.Context, *queue.Job[args]) error { return worker.QuotaSpent(10*time.Hour, nil) })
	for i, most := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute} {
		f.until("the key is held", func() bool { return len(f.heldUnder(store.KeySwitch("q"))) == 1 })
		if wait, s := time.Until(f.heldUnder(store.KeySwitch("q"))[0].Until), f.started(); wait > most || wait < most/2 || len(s) != i+1 || s[i].N != 0 {
			t.Fatalf("held for %s after %+v", wait, s)
		}
		f.must(limit.Control(f.rdb, store.KeySwitch("q")).ClearHold(t.Context(), "a"))
	}
}

func TestAnAdaptiveRateIsCutByRefusalsAndByRisingLatency(t *testing.T) {
	for name, trouble := range map[string]func() error{
		"refusals": func() error { return worker.SlowDown(time.Millisecond, nil) },
		"latency":  func() error { time.Sleep(500 * time.Millisecond); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, worker.Queue{Limits: []worker.Limit{{Name: "rate", Rate: "50/s", Adaptive: true}}})
			f.enqueueMany(2000, args{})
			var troubled atomic.Bool
			stop := f.work(func(context.Context, *queue.Job[args]) error {
				if troubled.Load() {
					return trouble()
				}
				return nil
			})
			controls := limit.Control(f.rdb, "q/rate")
			pace := func() float64 {
				share, err := controls.Pace(t.Context())
				f.must(err)
				return share
			}
			if f.awaitStarts(70); pace() != 1 {
				t.Errorf("a healthy rate runs at %v", pace())
			}
			troubled.Store(true)
			f.until("the rate is cut", func() bool { return pace() < 0.85 })
			stop()
			cut := pace()
			f.until("it climbs", func() bool { return pace() > cut })
			if f.must(controls.ResetPace(t.Context())); pace() != 1 {
				t.Errorf("after a reset it runs at %v", pace())
			}
		})
	}
}
