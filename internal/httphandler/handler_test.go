package httphandler

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/internal/proctest"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/workertest"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

// run puts one job through a real worker, and returns how it ended.
func run(t *testing.T, handler worker.Handler, maxRetry int) queue.Status {
	t.Helper()
	rdb := redistest.New(t)
	w, err := worker.New(rdb, worker.Config{Logger: slog.New(slog.DiscardHandler), Queues: []worker.Queue{
		{Name: "q", Retry: worker.Retry{Max: &maxRetry, Base: time.Millisecond, Cap: time.Millisecond}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	w.HandleQueue("q", handler)
	defer workertest.Start(t, w)()
	ctx, stop := context.WithTimeout(t.Context(), proctest.Patience)
	defer stop()

	client := queue.NewClient(rdb)
	if _, err := client.Enqueue(ctx, "q", queue.Request{Type: "t", Options: []queue.Option{queue.ID("job")}}); err != nil {
		t.Fatal(err)
	}
	status, err := client.Await(ctx, "q", "job")
	if err != nil {
		t.Fatal(err)
	}
	return status
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestTheFirstReplyDecidesWhatHappensNext(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status     int
		retryAfter string
		attempts   []string
		atLeast    time.Duration
		state      queue.State
	}{
		{200, "", []string{"1"}, 0, queue.Completed},
		{204, "", []string{"1"}, 0, queue.Completed},
		{400, "", []string{"1"}, 0, queue.Archived},
		{422, "", []string{"1"}, 0, queue.Archived},
		{429, "", []string{"1", "1"}, time.Second, queue.Completed},
		{429, "2", []string{"1", "1"}, 2 * time.Second, queue.Completed},
		{503, "0.3", []string{"1", "1"}, 300 * time.Millisecond, queue.Completed},
		{503, "", []string{"1", "2"}, 0, queue.Completed},
		{500, "1", []string{"1", "2"}, 0, queue.Completed},
		{404, "", []string{"1", "2"}, 0, queue.Completed},
		{302, "", []string{"1", "2"}, 0, queue.Completed},
	} {
		t.Run(strconv.Itoa(c.status)+" "+c.retryAfter, func(t *testing.T) {
			t.Parallel()
			var mu sync.Mutex
			var attempts []string
			var times []time.Time
			url := serve(t, func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				attempts, times = append(attempts, r.Header.Get("Sluice-Attempt")), append(times, time.Now())
				if len(attempts) == 1 {
					w.Header().Set("Retry-After", c.retryAfter)
					w.Header().Set("Location", "/elsewhere")
					http.Error(w, "no such\nnumber \xff", c.status)
				}
			})
			status := run(t, New(config.HTTP{URL: url}).Handle, 1)
			mu.Lock()
			defer mu.Unlock()
			if status.State != c.state || !slices.Equal(attempts, c.attempts) {
				t.Fatalf("%s after attempts %v, want %s after %v", status.State, attempts, c.state, c.attempts)
			}
			if held := times[len(times)-1].Sub(times[0]); held < c.atLeast {
				t.Errorf("came back after %v, want %v or more", held, c.atLeast)
			}
			if c.state == queue.Archived && !strings.HasSuffix(status.Error, fmt.Sprintf("%d %s: no such number", c.status, http.StatusText(c.status))) {
				t.Errorf("archived with %q, want the status and the reply", status.Error)
			}
		})
	}
}

func TestARefusedConnectionSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	addr := proctest.FreeAddr(t)
	endpoint := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer endpoint.Close()
	handler := New(config.HTTP{URL: "http://" + addr})

	var tries atomic.Int32
	status := run(t, func(ctx context.Context, job *queue.Meta) error {
		if tries.Add(1) == 2 {
			listener, err := net.Listen("tcp", addr)
			if err != nil {
				return err
			}
			endpoint.Listener.Close()
			endpoint.Listener = listener
			endpoint.Start()
		}
		return handler.Handle(ctx, job)
	}, 0)
	if status.State != queue.Completed || tries.Load() != 2 {
		t.Errorf("%s (%s) after %d tries, want it completed by the second", status.State, status.Error, tries.Load())
	}
}

func TestATimeOutSpendsAnAttemptAndKeepsTheURLSecret(t *testing.T) {
	t.Parallel()
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	url = strings.Replace(url, "//", "//me:hunter@", 1) + "/hunter?key=hunter"
	status := run(t, New(config.HTTP{URL: url, Timeout: 500 * time.Millisecond}).Handle, 0)
	if status.State != queue.Archived || !strings.Contains(status.Error, "no reply from 127.0.0.1") || strings.Contains(status.Error, "hunter") {
		t.Errorf("%s with %q", status.State, status.Error)
	}
}

func TestARequestWhoseConnectionBreaksIsNotSentAgain(t *testing.T) {
	for _, payload := range []string{"", "{}"} {
		var requests atomic.Int32
		handler := New(config.HTTP{URL: serve(t, func(http.ResponseWriter, *http.Request) {
			if requests.Add(1) == 2 {
				panic(http.ErrAbortHandler)
			}
		})})
		job := &queue.Meta{ID: "job", Payload: []byte(payload)}
		first, second := handler.Handle(t.Context(), job), handler.Handle(t.Context(), job)
		if first != nil || second == nil || requests.Load() != 2 {
			t.Errorf("payload %q: %v, then %v, in %d requests; want a success, then a failure, in 2", payload, first, second, requests.Load())
		}
	}
}

func TestTheRequest(t *testing.T) {
	type request struct {
		*http.Request
		body string
	}
	requests := make(chan request, 1)
	handler := New(config.HTTP{
		Headers: map[string]string{"authorization": "Bearer key", "host": "app.test"},
		URL: serve(t, func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			requests <- request{r, string(body)}
		}) + "/send?v=2",
	})
	post := func(job queue.Meta) request {
		t.Helper()
		if err := handler.Handle(t.Context(), &job); err != nil {
			t.Fatal(err)
		}
		return <-requests
	}

	const payload = ` {"id": 9007199254740993, "text": "<你好>"}`
	r := post(queue.Meta{Queue: "a", ID: "b/c", Type: "sms:send\n", Attempt: 3, Payload: []byte(payload), Headers: map[string]string{"Authorization": "job's"}})
	if r.Method != http.MethodPost || r.RequestURI != "/send?v=2" || r.Host != "app.test" || r.body != payload {
		t.Errorf("got %s %s at %s with %s", r.Method, r.RequestURI, r.Host, r.body)
	}
	for name, want := range map[string]string{
		"Sluice-Job-Id": "b/c", "Sluice-Type": "sms:send%0A", "Sluice-Attempt": "3", "Content-Type": "application/json", "Authorization": "Bearer key",
	} {
		if got := r.Header.Get(name); got != want {
			t.Errorf("%s: %q, want %q", name, got, want)
		}
	}

	const key = "Idempotency-Key"
	if retry := post(queue.Meta{Queue: "a", ID: "b/c", Attempt: 4}); r.Header.Get(key) == "" || retry.Header.Get(key) != r.Header.Get(key) {
		t.Errorf("a retry has the key %q, and the first attempt %q", retry.Header.Get(key), r.Header.Get(key))
	}
	other := post(queue.Meta{Queue: "a/b", ID: "c", Payload: []byte("\xff\x00")})
	if other.Header.Get(key) == r.Header.Get(key) || other.body != "\xff\x00" || other.Header.Get("Content-Type") != "application/octet-stream" {
		t.Errorf("another queue's binary job came as %v with %q", other.Header, other.body)
	}
}
