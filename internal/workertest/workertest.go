// Package workertest runs workers for this module's own tests.
package workertest

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/proctest"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

// Start runs the worker, and waits until it is ready. It stops when stop is called or
// the test ends, and an error from it fails the test.
func Start(t testing.TB, w *worker.Worker) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- w.Run(ctx) }()
	select {
	case <-w.Ready():
	case err := <-done:
		t.Fatalf("Run: %v", err)
	}
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Run: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// RunJob runs one job on a queue of that config, at most once, and returns how it ended.
// The job has the id "job".
func RunJob(t testing.TB, rdb redis.UniversalClient, q worker.Queue, payload string, handle worker.Handler) queue.Status {
	t.Helper()
	q.Retry.Max = new(0)
	w := expect.Value(worker.New(rdb, worker.Config{Queues: []worker.Queue{q}, Logger: slog.New(slog.DiscardHandler)}))(t)
	w.HandleQueue(q.Name, handle)
	defer Start(t, w)()
	ctx, cancel := context.WithTimeout(t.Context(), proctest.Patience)
	defer cancel()
	client, job := queue.NewClient(rdb), queue.Request{Type: "t", Payload: []byte(payload), Options: []queue.Option{queue.ID("job")}}
	id := expect.Value(client.Enqueue(ctx, q.Name, job))(t)
	return expect.Value(client.Await(ctx, q.Name, id))(t)
}
