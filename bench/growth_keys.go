package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/bench/internal/rig"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

// growthKeys gives every key a pause, an override, a hold and an open breaker in turn.
func growthKeys(s *stage) {
	const name = "hooks"
	c, ctx := s.client, s.Ctx
	var down sync.Map // by payload
	s.serve(queues(worker.Queue{
		Name: name, Key: "tenant", Limits: []worker.Limit{{Name: "shop", Rate: "100/s", Burst: 10, Per: []string{"tenant"}}},
	}), func(_ context.Context, job *queue.Meta) error {
		if _, is := down.Load(string(job.Payload)); is {
			return worker.Unavailable(errors.New("the shop refused the connection"))
		}
		return nil
	})
	key := func(i int) string { return fmt.Sprintf("shop-%d.example", i) }
	target := func(limit string, i int) queue.Target { return queue.Target{Limit: limit, Key: []string{key(i)}} }
	add := func(id string, i int) error {
		return errOf(c.Enqueue(ctx, name, queue.Request{Type: "hook", Payload: message(key(i), i), Options: []queue.Option{queue.ID(id + key(i))}}))
	}
	inspect := func(what string) {
		s.call(what+": Overview", func(int) error { return errOf(c.Overview(ctx, name)) })
		s.call(what+": Explain", func(i int) error { return errOf(c.Explain(ctx, name, what+key(i))) })
	}
	for _, control := range []struct {
		name       string
		set, clear func(i int) error
	}{
		{"pause", func(i int) error { return c.PauseKey(ctx, name, key(i)) }, func(i int) error { return errOf(c.ResumeKey(ctx, name, key(i))) }},
		{
			"override", func(i int) error { return c.Override(ctx, name, target("shop", i), 0, time.Hour) },
			func(i int) error { return c.ClearOverride(ctx, name, target("shop", i)) },
		},
		{
			"slow-down", func(i int) error { return c.SlowDown(ctx, name, target("", i), time.Hour) },
			func(i int) error { return c.ClearSlowDown(ctx, name, target("", i)) },
		},
	} {
		s.each(control.name+": set", s.n, func() error { return rig.Together(s.n, 8, control.set) })
		s.Check(rig.Together(s.n, 64, func(i int) error { return add(control.name, i) }))
		inspect(control.name)
		s.each(control.name+": clear, and run the job", s.n, func() error { return errors.Join(rig.Together(s.n, 8, control.clear), s.drained(name)) })
	}

	// So many keys that fail also open the queue's own breaker, and would stop there.
	closeQueue := func() { s.Check(c.ResetBreaker(ctx, name, queue.Target{})) }
	s.each("breaker: open", s.n, func() error {
		s.Check(rig.Together(s.n, 64, func(i int) error { down.Store(string(message(key(i), i)), true); return add("breaker", i) }))
		for closeQueue(); s.Redis.ZCard(ctx, "sluice:{"+name+"}:tripped").Val() < int64(s.n); closeQueue() {
			s.Sleep(time.Millisecond)
		}
		return nil
	})
	inspect("breaker")
	s.idle("breaker: probe", s.n)
	down.Clear()
	s.each("breaker: reset, and run the job", s.n, func() error {
		s.Check(rig.Together(s.n, 8, func(i int) error { return c.ResetBreaker(ctx, name, target("", i)) }))
		closeQueue()
		return s.drained(name)
	})
}

func init() {
	registerGrowth("keys", 100, "keys", "Every key has a job, and is stopped in one way and let go again by eight callers.", growthKeys)
}
