package queue_test

import (
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/workertest"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

type export struct {
	User string `json:"user,omitempty"`
	N    int    `json:"n"`
}

var exports = queue.Kind[export]{Queue: "exports", Type: "export"}

// published returns a Redis on which the queue's policy is in force and no worker runs.
func published(t *testing.T, q worker.Queue) (*redis.Client, *queue.Client) {
	t.Parallel()
	rdb := redistest.New(t)
	publish(t, rdb, q)
	return rdb, queue.NewClient(rdb)
}

func publish(t *testing.T, rdb *redis.Client, q worker.Queue) {
	q.Name = exports.Queue
	w := expect.Value(worker.New(rdb, worker.Config{Queues: []worker.Queue{q}, Logger: slog.New(slog.DiscardHandler)}))(t)
	workertest.Start(t, w)()
}

// waiting returns the numbers of the waiting jobs, in order, as asynq reads them.
func waiting(t *testing.T, rdb *redis.Client) (numbers []int) {
	tasks, err := asynq.NewInspectorFromRedisClient(rdb).ListAggregatingTasks(exports.Queue, "sluice", asynq.PageSize(10_000))
	expect.NoError(t, err)
	for _, task := range tasks {
		args, err := exports.Decode(task.Payload)
		expect.NoError(t, err)
		numbers = append(numbers, args.N)
	}
	return numbers
}

func numbered(n int) []export {
	all := make([]export, n)
	for i := range all {
		all[i] = export{User: "ann", N: i}
	}
	return all
}

func TestBadJobsAreRefusedWithTheFieldAndNothingIsEnqueued(t *testing.T) {
	rdb, client := published(t, worker.Queue{Key: "user", Limits: []worker.Limit{{Name: "points", Rate: "10/s"}}})
	good := func(options ...queue.Option) queue.Request { return exports.Request(export{User: "ann"}, options...) }
	for _, c := range []struct {
		request queue.Request
		is      error
		names   string
	}{
		{queue.Request{Type: "t", Payload: make([]byte, queue.MaxPayload+1)}, queue.ErrTooLarge, "1 MiB"},
		{good(queue.Header("big", strings.Repeat("x", queue.MaxHeaders))), queue.ErrTooLarge, "headers"},
		{queue.Request{Payload: []byte(`{"user":1}`)}, queue.ErrInvalid, "type"},
		{queue.Kind[float64]{Type: "t"}.Request(math.NaN()), queue.ErrInvalid, "payload"},
		{exports.Request(export{}), queue.ErrInvalid, `"user"`},
		{queue.Request{Type: "t", Payload: []byte(`{"user":null}`)}, queue.ErrInvalid, `"user"`},
		{good(queue.ID("")), queue.ErrInvalid, "id"},
		{good(queue.ID("a\nb")), queue.ErrInvalid, "id"},
		{good(queue.MaxRetry(-1)), queue.ErrInvalid, "max_retry"},
		{good(queue.Timeout(0)), queue.ErrInvalid, "timeout"},
		{good(queue.Deadline(time.Time{})), queue.ErrInvalid, "deadline"},
		{good(queue.Delay(math.MaxInt64)), queue.ErrInvalid, "delay"},
		{good(queue.Priority(queue.MaxPriority + 1)), queue.ErrInvalid, "priority"},
		{good(queue.Cost(0)), queue.ErrInvalid, "cost"},
		{good(queue.Cost(11)), queue.ErrInvalid, "exports/points"},
		{good(queue.Tags("a,b")), queue.ErrInvalid, "tags"},
	} {
		if _, err := client.Enqueue(t.Context(), exports.Queue, c.request); !errors.Is(err, c.is) || !strings.Contains(err.Error(), c.names) {
			t.Errorf("got %v, want %v naming %s", err, c.is, c.names)
		}
	}
	if _, err := client.Enqueue(t.Context(), "a{b}", good()); !errors.Is(err, queue.ErrInvalid) {
		t.Errorf("a queue name with braces: %v", err)
	}
	if got := waiting(t, rdb); got != nil {
		t.Errorf("enqueued %v", got)
	}
}

func TestAHeaderStandsInForAField(t *testing.T) {
	_, client := published(t, worker.Queue{Key: "user"})
	if _, err := exports.Enqueue(t.Context(), client, export{}, queue.Header("user", "ann")); err != nil {
		t.Error(err)
	}
}

func TestCapacityIsExactUnderConcurrentProducers(t *testing.T) {
	rdb, client := published(t, worker.Queue{Capacity: 100})
	clients := []*queue.Client{client, queue.NewClient(rdb)}
	var added atomic.Int32
	var producers sync.WaitGroup
	for i := range 32 {
		producers.Go(func() {
			for range 10 {
				_, err := exports.Enqueue(t.Context(), clients[i%2], export{})
				if err == nil {
					added.Add(1)
				} else if !errors.Is(err, queue.ErrFull) {
					t.Error(err)
				}
			}
		})
	}
	if producers.Wait(); added.Load() != 100 || len(waiting(t, rdb)) != 100 {
		t.Errorf("%d accepted and %d stored, want 100", added.Load(), len(waiting(t, rdb)))
	}
}

func TestEnqueueAllStopsAtTheFirstRefusal(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		queue worker.Queue
		is    error
	}{
		"capacity":      {worker.Queue{Capacity: 901}, queue.ErrFull},
		"missing field": {worker.Queue{Key: "user"}, queue.ErrInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			rdb, client := published(t, c.queue)
			all := numbered(2000)
			all[901].User = ""
			n, err := exports.EnqueueAll(t.Context(), client, slices.Values(all))
			got := waiting(t, rdb)
			if n != 901 || !errors.Is(err, c.is) || len(got) != 901 || !slices.IsSorted(got) || got[900] != 900 {
				t.Errorf("n = %d, err = %v, %d stored", n, err, len(got))
			}
		})
	}
}

func TestEnqueueEachGoesOnPastRefusals(t *testing.T) {
	rdb, client := published(t, worker.Queue{Key: "user", Capacity: 2})
	request := func(n int, user, id string) queue.Request { return exports.Request(export{user, n}, queue.ID(id)) }
	results := client.EnqueueEach(t.Context(), exports.Queue, []queue.Request{
		request(0, "ann", "a"), request(1, "", "b"), request(2, "ann", "c"), request(3, "ann", "d"), request(4, "ann", "a"),
	})
	for i, want := range []error{nil, queue.ErrInvalid, nil, queue.ErrFull, queue.ErrDuplicate} {
		if !errors.Is(results[i].Err, want) || (results[i].ID == "") != (want != nil) {
			t.Errorf("result %d is %+v, want %v", i, results[i], want)
		}
	}
	if got := waiting(t, rdb); !slices.Equal(got, []int{0, 2}) {
		t.Errorf("enqueued %v", got)
	}
}

func TestAProducerFollowsAChangedPolicy(t *testing.T) {
	rdb, client := published(t, worker.Queue{})
	for i, c := range []struct {
		queue worker.Queue
		want  error
	}{{worker.Queue{}, nil}, {worker.Queue{Key: "user"}, queue.ErrInvalid}, {worker.Queue{Capacity: 9}, nil}} {
		publish(t, rdb, c.queue)
		if _, err := exports.Enqueue(t.Context(), client, export{}); !errors.Is(err, c.want) {
			t.Errorf("under policy %d: %v, want %v", i, err, c.want)
		}
	}
}

func TestAnEnqueueThatIsSentTwiceAddsOneJobAndSucceeds(t *testing.T) {
	rdb, client := published(t, worker.Queue{Capacity: 2})
	redistest.Resend(rdb)
	for _, options := range [][]queue.Option{nil, {queue.ID("mine")}} {
		if _, err := exports.Enqueue(t.Context(), client, export{}, options...); err != nil {
			t.Error(err)
		}
	}
	if got := waiting(t, rdb); len(got) != 2 {
		t.Errorf("enqueued %v", got)
	}
}

func TestConcurrentEnqueuesShareRoundTrips(t *testing.T) {
	rdb, client := published(t, worker.Queue{})
	var calls atomic.Int32
	redistest.Intercept(rdb, func(send func() error) error {
		calls.Add(1)
		time.Sleep(50 * time.Millisecond) // a distant Redis
		return send()
	})
	var producers sync.WaitGroup
	for i := range 200 {
		producers.Go(func() {
			if id, err := exports.Enqueue(t.Context(), client, export{N: i}, queue.ID(strconv.Itoa(i))); err != nil || id != strconv.Itoa(i) {
				t.Errorf("job %d: %q, %v", i, id, err)
			}
		})
	}
	if producers.Wait(); calls.Load() > 50 || len(waiting(t, rdb)) != 200 {
		t.Errorf("%d calls stored %d jobs", calls.Load(), len(waiting(t, rdb)))
	}
}

func TestCancelEndsAWaitingJobAndFreesItsUniqueLock(t *testing.T) {
	_, client := published(t, worker.Queue{})
	ctx, unique := t.Context(), queue.UniqueBy("report", time.Hour)
	id, err := exports.Enqueue(ctx, client, export{N: 1}, unique, queue.Tags("a", "b"))
	expect.NoError(t, err)
	if _, err := exports.Enqueue(ctx, client, export{N: 2}, unique); !errors.Is(err, queue.ErrDuplicate) {
		t.Errorf("a second unique job: %v", err)
	}
	if err := errors.Join(client.Cancel(ctx, exports.Queue, id), client.Cancel(ctx, exports.Queue, id)); err != nil {
		t.Error(err)
	}
	s, err := client.Await(ctx, exports.Queue, id)
	if err != nil || s.State != queue.Cancelled || !slices.Equal(s.Tags, []string{"a", "b"}) || !json.Valid(s.Payload) {
		t.Errorf("status %+v, %v", s, err)
	}
	if _, err := exports.Enqueue(ctx, client, export{N: 3}, unique); err != nil {
		t.Errorf("after the cancellation: %v", err)
	}
	if err := client.Cancel(ctx, exports.Queue, "nobody"); !errors.Is(err, queue.ErrNotFound) {
		t.Errorf("an unknown id: %v", err)
	}
}
