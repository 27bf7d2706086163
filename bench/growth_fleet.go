package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

// lines repeats a text for each number below n, which takes the place of its #.
func lines(n int, text string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(numbered(text, i))
	}
	return all.String()
}

// deploy times a config file's way into a running worker, for each of the stage's items.
func (s *stage) deploy(what, yaml string, handle worker.Handler) {
	path := filepath.Join(s.TempDir(), "sluice.yaml")
	s.Check(os.WriteFile(path, []byte(yaml), 0o600))
	s.Check(buildCommands())
	var cfg config.Config
	s.each(what+": config.Load", s.n, func() (err error) { cfg, err = config.Load(path); return err })
	s.each(what+": worker check", s.n, func() error { return s.shell("worker check --no-handlers -c " + path) })
	cfg.Worker.Metrics = s.metrics
	s.each(what+": start a worker", s.n, func() error { s.serve(cfg.Worker, handle); return nil })
}

// watch times what reads every queue, for each of them.
func (s *stage) watch() {
	s.Check(buildCommands())
	s.again("GET /v1/queues", func() error { return s.get("/v1/queues") })
	s.again("GET /v1/workers", func() error { return s.get("/v1/workers") })
	s.again("worker status", func() error { return s.shell("worker status") })
	s.call("Overview of one queue", func(int) error { return errOf(s.client.Overview(s.Ctx, "q0")) })
	s.idle("idle", s.n)
}

func growthQueues(s *stage) {
	s.deploy("queues", "limits: [{name: shared, rate: 1000/s}]\nqueues:\n"+lines(s.n, `
  - name: q#
    key: tenant
    limits:
      - {use: shared, share: 0.5}
      - {name: account, rate: 1/h}
      - {name: phone, window: 5/h, per: phone}
      - {name: daily, quota: 100000/day, zone: Asia/Shanghai, schedule: [{hours: "22:00-08:00", size: 1000}]}
      - {name: sending, slots: 2, per: tenant}`), succeed)
	for i := range s.n {
		s.Check(s.add(fmt.Sprint("q", i), "send", 20, nil))
	}
	s.watch()
	s.again("GET /metrics", func() error { return s.get("/metrics") })
	s.each("stop the worker", s.n, s.stopAll)
}

func growthWorkers(s *stage) {
	started := make(chan struct{})
	s.each("start", s.n, func() error {
		for i := range s.n {
			s.serve(queues(worker.Queue{Name: "shared"}, worker.Queue{Name: fmt.Sprint("q", i)}),
				func(context.Context, *queue.Meta) error { started <- struct{}{}; return nil })
		}
		return nil
	})
	s.watch()
	s.call("enqueue to start", func(int) error { s.Check(s.add("shared", "send", 1, nil)); <-started; return nil })
	s.each("stop", s.n, s.stopAll)
}

func growthPeriodic(s *stage) {
	ticks := make(chan time.Time, 100*s.n)
	s.deploy("entries", "queues:\n  - name: reports\n    periodic:\n"+lines(s.n, "      - {name: r#, cron: '@every 1s', type: build}\n"),
		func(_ context.Context, job *queue.Meta) error {
			tick, err := time.Parse(time.RFC3339, job.Headers[worker.TickHeader])
			ticks <- tick
			return err
		})
	var tick time.Time
	s.timed(func() error {
		for starts := map[int64]int{}; starts[tick.Unix()] < s.n; starts[tick.Unix()]++ {
			tick = <-ticks
		}
		return nil
	})
	s.recordEach("from a tick to its last start", s.n, time.Since(tick))
}

func growthTiers(s *stage) {
	s.deploy("keys", "queues:\n  - name: q0\n    key: tenant\n    limits:\n      - name: plan\n        slots: 2\n        per: tenant\n"+
		"        tiers:\n          - size: 5\n            keys:\n"+lines(s.n, "              - t#\n"), succeed)
	s.call("Overview", func(int) error { return errOf(s.client.Overview(s.Ctx, "q0")) })
	s.call("run 100 jobs", func(int) error { s.Check(s.add("q0", "send", 100, nil)); return s.drained("q0") })
}

func init() {
	registerGrowth("queues", 5, "queues", "One worker has all of the queues, each with five limits and 20 jobs.", growthQueues)
	registerGrowth("workers", 2, "workers", "Workers in one process share a queue, and each has one of its own.", growthWorkers)
	registerGrowth("periodic", 10, "entries", "One queue's periodic jobs all tick each second.", growthPeriodic)
	registerGrowth("tiers", 1000, "keys", "A limit's tier lists all of the keys.", growthTiers)
}
