package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/bench/internal/rig"
	"github.com/sluice/sluice/dashboard"
	"github.com/sluice/sluice/httpapi"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

// registerGrowth adds a case that runs at a size and at 100 times that. Its figures are
// for one call or one item, so they should be the same at both.
func registerGrowth(name string, size int, unit, about string, run func(*stage)) {
	at := func(full, quick int) rig.Entrant {
		return scaleEntrant(fmt.Sprintf("Sluice, %d %s", full, unit), func(t *rig.Trial) {
			s := &stage{Trial: t, n: rig.Size(t, full, quick), client: queue.NewClient(t.Client()), metrics: prometheus.NewRegistry()}
			run(s)
			t.Check(s.stopAll())
			t.Record(opsLongest, rig.Millis(s.longest))
		})
	}
	small, large := at(size, 2), at(100*size, min(2*size, 20))
	rig.Register(rig.Case{
		Name: "growth/" + name, About: about, Growth: 3, Entrants: []rig.Entrant{small, large},
		Targets: []rig.Target{{Of: large.Name, Metric: opsLongest, AtMost: 10}},
	})
}

// A stage is a trial at one size.
type stage struct {
	*rig.Trial
	n       int
	client  *queue.Client
	metrics *prometheus.Registry
	url     string // of the HTTP server, once it is needed
	stops   []func() error
	longest time.Duration
}

// timed returns how long f takes, and notes the longest script meanwhile.
func (s *stage) timed(f func() error) (took time.Duration) {
	s.longest = max(s.longest, s.LongestCall(func() {
		began := rig.Now()
		s.Check(f())
		took = rig.Now() - began
	}))
	return took
}

func (s *stage) median(times int, f func(i int) error) time.Duration {
	took := make([]time.Duration, times)
	for i := range took {
		took[i] = s.timed(func() error { return f(i) })
	}
	return rig.Quantile(took, 0.5)
}

// call records the median time of a call, whose work should not depend on the size.
func (s *stage) call(name string, f func(i int) error) {
	s.Record(rig.Metric{Name: name + ", ms"}, rig.Millis(s.median(rig.Size(s.Trial, 15, 1), f)))
}

// each records the time of f for each of the items that it deals with.
func (s *stage) each(name string, items int, f func() error) { s.recordEach(name, items, s.timed(f)) }

// again is each for a reading of all of the stage's items, which can be repeated for a median.
func (s *stage) again(name string, f func() error) {
	s.recordEach(name, s.n, s.median(rig.Size(s.Trial, 3, 1), func(int) error { return f() }))
}

func (s *stage) recordEach(name string, items int, took time.Duration) {
	s.Record(rig.Metric{Name: name + ", µs each"}, 1e3*rig.Millis(took)/float64(items))
}

func errOf[T any](_ T, err error) error { return err }

// until asks often enough to time a small size.
func (s *stage) until(done func() bool) error {
	for began := rig.Now(); !done(); {
		s.Sleep(max((rig.Now()-began)/50, 200*time.Microsecond))
	}
	return nil
}

// holds waits until the queue has so many jobs in each of asynq's sets, by their names.
func (s *stage) holds(name string, jobs int, sets ...string) error {
	return s.until(func() bool {
		for _, set := range sets {
			n, err := s.Redis.ZCard(s.Ctx, "asynq:{"+name+"}:"+set).Result()
			if s.Check(err); n != int64(jobs) {
				return false
			}
		}
		return true
	})
}

// drained waits until no job of the queue is unfinished.
func (s *stage) drained(name string) error {
	at := "asynq:{" + name + "}:"
	return s.until(func() bool {
		n, err := s.Redis.Exists(s.Ctx, at+"g:sluice", at+"pending", at+"active", at+"scheduled", at+"retry").Result()
		s.Check(err)
		return n == 0
	})
}

func succeed(context.Context, *queue.Meta) error { return nil }

// work starts a worker with one handler for all of its jobs, and returns what stops it.
func (s *stage) work(rdb *redis.Client, cfg worker.Config, handle worker.Handler) (stop func() error) {
	cfg.Logger, cfg.Grace = slog.New(slog.DiscardHandler), time.Millisecond
	w, err := worker.New(rdb, cfg)
	s.Check(err)
	for _, q := range cfg.Queues {
		w.HandleQueue(q.Name, handle)
	}
	ctx, cancel := context.WithCancel(s.Ctx)
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()
	select {
	case <-w.Ready():
	case err := <-ended:
		cancel()
		s.Failf("the worker ended: %v", err)
	}
	s.Cleanup(cancel)
	return sync.OnceValue(func() error { cancel(); return <-ended })
}

// serve is work on a client of its own, until stopAll at the latest.
func (s *stage) serve(cfg worker.Config, handle worker.Handler) (stop func() error) {
	stop = s.work(s.Client(), cfg, handle)
	s.stops = append(s.stops, stop)
	return stop
}

func (s *stage) stopAll() error {
	return rig.Together(len(s.stops), len(s.stops), func(i int) error { return s.stops[i]() })
}

func queues(all ...worker.Queue) worker.Config { return worker.Config{Queues: all} }

// message is the payload of job i, for one tenant and a phone of its own.
func message(tenant string, i int) []byte {
	return fmt.Appendf(nil, `{"tenant":%q,"phone":"139%08d","text":"%s"}`, tenant, i, strings.Repeat("您的订单已发货。", 1+i%7))
}

// tenantOf gives tenants very uneven shares of the jobs: the largest has half, and most have one.
func tenantOf(i int) string { return fmt.Sprint("t", i&-i%7919*(1+i%3/2*i)) }

// add enqueues jobs of one type. Options, if any, are those of job i.
func (s *stage) add(name, jobType string, jobs int, options func(i int) []queue.Option) error {
	return errOf(s.client.EnqueueAll(s.Ctx, name, func(yield func(queue.Request) bool) {
		for i := range jobs {
			r := queue.Request{Type: jobType, Payload: message(tenantOf(i), i)}
			if options != nil {
				r.Options = options(i)
			}
			if !yield(r) {
				return
			}
		}
	}))
}

func all(options ...queue.Option) func(int) []queue.Option {
	return func(int) []queue.Option { return options }
}

// request calls the API, the dashboard or the metrics, and returns the body of a success.
func (s *stage) request(method, path, body string) ([]byte, error) {
	if s.url == "" {
		api, err := httpapi.New(s.Client(), httpapi.Config{})
		s.Check(err)
		mux := http.NewServeMux()
		mux.Handle("/v1/", api)
		mux.Handle("/metrics", promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{}))
		mux.Handle("/", dashboard.Handler())
		server := httptest.NewServer(mux)
		s.Cleanup(server.Close)
		s.url = server.URL
	}
	req, err := http.NewRequestWithContext(s.Ctx, method, s.url+path, strings.NewReader(body))
	s.Check(err)
	resp, err := http.DefaultClient.Do(req)
	s.Check(err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, answer)
	}
	return answer, err
}

func (s *stage) get(path string) error { return errOf(s.request(http.MethodGet, path, "")) }

// shell runs a command on the trial's Redis. The line's words are its arguments.
func (s *stage) shell(line string) error {
	words := strings.Fields(line)
	if out, err := program(s.Trial, words[0], append(words[1:], "--redis", "redis://"+s.Addr)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", line, err, out)
	}
	return nil
}

// idle records the time that Redis spends each second on each of the items, while nothing happens.
func (s *stage) idle(name string, items int) {
	before := s.RedisCPU()
	took := s.timed(func() error { s.Sleep(rig.Size(s.Trial, 2*time.Second, 10*time.Millisecond)); return nil })
	s.Record(rig.Metric{Name: name + ", Redis µs/s each"}, 1e3*rig.Millis(s.RedisCPU()-before)/took.Seconds()/float64(items))
}
