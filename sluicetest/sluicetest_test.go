package sluicetest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/sluicetest"
	"github.com/sluice/sluice/worker"
)

// fakeT stands in for a test, and panics where that would fail.
type fakeT struct{ cleanups []func() }

func (*fakeT) Helper()                           {}
func (*fakeT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (t *fakeT) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }

func (t *fakeT) end() {
	for _, f := range slices.Backward(t.cleanups) {
		f()
	}
}

var (
	hello      = SMS{Phone: "13800000000", Text: "Hello"}
	errGateway = errors.New("the gateway refused")
)

func handling(handle func(ctx context.Context) error) func(*worker.Worker) {
	return func(w *worker.Worker) {
		worker.Handle(w, Send, func(ctx context.Context, _ *queue.Job[SMS]) error { return handle(ctx) })
	}
}

func TestEachOutcomeAndTheAttemptAfterIt(t *testing.T) {
	strict := worker.Config{
		Limits: []worker.Limit{{Name: "account", Rate: "1/day"}, {Name: "failing", Window: "1/day"}},
		Queues: []worker.Queue{{
			Name: "sms", Key: "phone", Ordered: true, Retry: worker.Retry{Base: time.Hour},
			Limits: []worker.Limit{
				{Name: "phone", Window: "1/h", Per: []string{"phone"}}, {Hours: "03:00-03:01"},
				{Use: "account"}, {Use: "failing", Count: "failures"},
			},
		}},
	}
	for name, c := range map[string]struct {
		err     error
		state   queue.State
		retried int
		wait    time.Duration // at least
	}{
		"success":       {nil, queue.Completed, 0, 0},
		"discard":       {worker.Discard(errGateway), queue.Completed, 0, 0},
		"permanent":     {worker.Permanent(errGateway), queue.Archived, 0, 0},
		"error":         {errGateway, queue.Retrying, 1, 29 * time.Minute},
		"snooze":        {worker.Snooze(time.Hour), queue.Scheduled, 0, 59 * time.Minute},
		"slow-down":     {worker.SlowDown(10*time.Minute, errGateway), queue.Waiting, 0, 9 * time.Minute},
		"held limit":    {worker.SlowDownLimit("phone", 10*time.Minute, errGateway), queue.Waiting, 0, 9 * time.Minute},
		"held shared":   {worker.SlowDownLimit("account", 10*time.Minute, errGateway), queue.Waiting, 0, 9 * time.Minute},
		"held queue":    {worker.SlowDownQueue(10*time.Minute, errGateway), queue.Waiting, 0, 9 * time.Minute},
		"quota":         {worker.QuotaSpent(0, errGateway), queue.Waiting, 0, 50 * time.Second},
		"provider down": {worker.Unavailable(errGateway), queue.Waiting, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			answers, began := []error{c.err, nil}, time.Now()
			a := sluicetest.Run(sluicetest.New(t, strict), handling(func(context.Context) (err error) {
				err, answers = answers[0], answers[1:]
				return err
			}), Send, hello, queue.Delay(time.Hour))
			if a.State != c.state || !errors.Is(a.Err, c.err) || a.Retried != c.retried || len(answers) != 1 {
				t.Fatalf("after %d runs: %+v", 2-len(answers), a)
			}
			if c.wait > 0 && a.Due.Sub(began) < c.wait {
				t.Errorf("due after %s, want %s or more", a.Due.Sub(began), c.wait)
			}
			if !c.state.Ended() {
				if a = a.Next(); a.State != queue.Completed || a.Err != nil {
					t.Errorf("the next attempt: %+v", a)
				}
			}
		})
	}
}

func TestAJobThatIsDueAtOnceStillRunsOnlyWhenAsked(t *testing.T) {
	hasty := worker.Config{Queues: []worker.Queue{{Name: "sms", Retry: worker.Retry{Base: time.Millisecond, Cap: time.Millisecond}}}}
	runs := 0
	a := sluicetest.Run(sluicetest.New(t, hasty), handling(func(context.Context) error {
		runs++
		panic("oops")
	}), Send, hello, queue.MaxRetry(3))
	for want := 1; want < 4; want++ {
		if runs != want || a.State != queue.Retrying || !strings.Contains(a.Error, "panic: oops") {
			t.Fatalf("%d runs, want %d: %+v", runs, want, a)
		}
		a = a.Next()
	}
	if runs != 4 || a.State != queue.Archived {
		t.Errorf("%d runs: %+v", runs, a)
	}
}

func TestMiddlewareProgressAndFollowUpJobs(t *testing.T) {
	env := sluicetest.New(t, cfg)
	a := sluicetest.Run(env, func(w *worker.Worker) {
		w.Use(func(next worker.Handler) worker.Handler {
			return func(ctx context.Context, job *queue.Meta) error {
				return errors.Join(next(ctx, job), worker.SetResult(ctx, []byte(job.ID)))
			}
		})
		handling(func(ctx context.Context) error {
			_, err := Send.Enqueue(ctx, env.Client, hello, queue.Priority(5))
			return errors.Join(err, worker.SetProgress(ctx, queue.Progress{Done: 3}))
		})(w)
	}, Send, hello, queue.ID("order-7"))
	if a.State != queue.Completed || string(a.Result) != "order-7" || a.Progress.Done != 3 {
		t.Errorf("got %+v", a)
	}
	if job := sluicetest.RequireJob(env, Send, hello); job.Priority != 5 || job.State != queue.Waiting {
		t.Errorf("the follow-up: %+v", job)
	}
}

func TestJobsThatNeverReachTheHandler(t *testing.T) {
	env := sluicetest.New(t, cfg)
	register := handling(func(context.Context) error { return nil })
	raw := queue.Kind[[]byte](Send)
	if a := sluicetest.Run(env, register, raw, []byte(`{"phone":7}`)); a.State != queue.Archived || !strings.Contains(a.Error, "does not decode") {
		t.Errorf("a payload of the wrong shape: %+v", a)
	}
	if a := sluicetest.Run(env, register, Send, hello, queue.Deadline(time.Now().Add(-time.Hour))); a.State != queue.Expired {
		t.Errorf("a past deadline: %+v", a)
	}
}

func TestJobsReturnsWholePayloadsOfOneKind(t *testing.T) {
	env := sluicetest.New(t, cfg)
	if jobs := sluicetest.Jobs(env, Send); len(jobs) != 0 {
		t.Fatalf("a new Env has %+v", jobs)
	}
	long := SMS{Phone: "1", Text: strings.Repeat("长", queue.ListedBytes)}
	_, err1 := Send.EnqueueAll(t.Context(), env.Client, slices.Values([]SMS{long, hello}))
	_, err2 := queue.Kind[SMS]{Queue: "sms", Type: "other"}.Enqueue(t.Context(), env.Client, hello)
	expect.NoError(t, errors.Join(err1, err2))
	if jobs := sluicetest.Jobs(env, Send); len(jobs) != 2 || jobs[0].Args != long || jobs[1].Args != hello {
		t.Errorf("got %+v", jobs)
	}
	if _, err := Send.Enqueue(t.Context(), env.Client, SMS{}); !errors.Is(err, queue.ErrInvalid) {
		t.Errorf("a job without the limit's field: got %v", err)
	}
}

func TestMistakesFailTheTest(t *testing.T) {
	succeed := handling(func(context.Context) error { return nil })
	for want, mistake := range map[string]func(*sluicetest.Env){
		"found 0 among 0": func(e *sluicetest.Env) { sluicetest.RequireJob(e, Send, hello) },
		"found 2 among 2": func(e *sluicetest.Env) {
			_, _ = Send.EnqueueAll(context.Background(), e.Client, slices.Values([]SMS{hello, hello}))
			sluicetest.RequireJob(e, Send, hello)
		},
		`no handler for type "send"`: func(e *sluicetest.Env) { sluicetest.Run(e, func(*worker.Worker) {}, Send, hello) },
		`no handler for type "sned"`: func(e *sluicetest.Env) {
			sluicetest.Run(e, succeed, queue.Kind[SMS]{Queue: "sms", Type: "sned"}, hello)
		},
		`"smss"`: func(e *sluicetest.Env) {
			sluicetest.Run(e, succeed, queue.Kind[SMS]{Queue: "smss", Type: "send"}, hello)
		},
		"two handlers": func(e *sluicetest.Env) {
			sluicetest.Run(e, func(w *worker.Worker) { succeed(w); succeed(w) }, Send, hello)
		},
		"phone":           func(e *sluicetest.Env) { sluicetest.Run(e, succeed, Send, SMS{}) },
		"no next attempt": func(e *sluicetest.Env) { sluicetest.Run(e, succeed, Send, hello).Next() },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			fake := new(fakeT)
			defer fake.end()
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("failed with %s", got)
				}
			}()
			mistake(sluicetest.New(fake, cfg))
		})
	}
}
