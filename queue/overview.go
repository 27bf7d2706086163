package queue

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/forecast"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/store"
)

// busiestKeys is how many keys an overview lists.
const busiestKeys = 10

// Queues lists the queues that producers or workers have used, by name.
func (c *Client) Queues(ctx context.Context) ([]string, error) { return store.Queues(ctx, c.rdb) }

// Workers lists the live workers and stock asynq servers, oldest first.
func (c *Client) Workers(ctx context.Context) ([]WorkerInfo, error) {
	processes, err := store.Processes(ctx, c.rdb)
	workers := []WorkerInfo{}
	for _, p := range processes {
		maps.DeleteFunc(p.Handlers, func(_ string, n int) bool { return n == 0 })
		workers = append(workers, WorkerInfo{
			ID: p.ID, Host: p.Host, PID: p.PID, Started: p.Started, Queues: append([]string{}, slices.Sorted(maps.Keys(p.Handlers))...),
			Concurrency: p.Concurrency, Running: p.Running, Stock: p.Stock,
		})
	}
	return workers, err
}

// Overview describes a queue: what it holds, what binds it, and when it will be empty.
// It takes a few milliseconds at any backlog. It may return [ErrNoQueue].
func (c *Client) Overview(ctx context.Context, queue string) (Overview, error) {
	return c.overview(ctx, queue, c.processes(ctx))
}

// Overviews yields what [Client.Overview] gives for each of the queues in turn, and goes on
// after an error. It reads the workers only once.
func (c *Client) Overviews(ctx context.Context, queues []string) iter.Seq2[Overview, error] {
	return func(yield func(Overview, error) bool) {
		processes := c.processes(ctx)
		for _, queue := range queues {
			if !yield(c.overview(ctx, queue, processes)) {
				return
			}
		}
	}
}

// processes reads the live processes when they are first needed.
func (c *Client) processes(ctx context.Context) func() ([]store.Process, error) {
	return sync.OnceValues(func() ([]store.Process, error) { return store.Processes(ctx, c.rdb) })
}

func (c *Client) overview(ctx context.Context, queue string, live func() ([]store.Process, error)) (Overview, error) {
	q, p, err := c.open(ctx, queue)
	if err != nil {
		return Overview{}, err
	}
	processes, err := live()
	if err != nil {
		return Overview{}, redisError(queue, err)
	}
	s, err := survey(ctx, q, p, processes, nil)
	if err != nil {
		return Overview{}, redisError(queue, err)
	}
	o := s.overview()
	if err := c.addAdjustments(ctx, &o, s.policy); err != nil {
		return Overview{}, redisError(queue, err)
	}
	pulls, err := q.Pulls(ctx)
	if err != nil {
		return Overview{}, redisError(queue, err)
	}
	for _, pull := range pulls {
		o.Cancelling = append(o.Cancelling, Filter{Tag: pull.Tag, Key: pull.Key, Type: pull.Type, State: State(pull.State)})
	}
	return o, nil
}

func (s *scene) overview() Overview {
	o := Overview{
		Queue: s.queue, Time: s.Now, KeyField: s.policy.Key, Starts: s.Starts, StartedCost: s.Cost, Processed: s.Processed, Failed: s.Failed,
		Counts: Counts{
			Waiting: s.Sorted + s.Pending, Scheduled: s.Scheduled, Retrying: s.Retrying,
			Active: s.Active, Archived: s.Archived, Completed: s.Completed,
		},
		BacklogSeconds: s.Now.Sub(s.Oldest).Seconds(), Paused: s.Paused, Workers: s.workers, Handlers: s.handlers,
		Limits: []LimitInfo{}, Breakers: []Breaker{}, Cancelling: []Filter{}, Wait: s.standstill(),
	}
	if o.Cause == "" && o.Counts.Waiting > 0 {
		o.EmptyAt = s.Backlog.Empty().Round(time.Millisecond)
	}
	s.Backlog.Bind()
	var binding *forecast.Meter
	if o.Cause == "" {
		if binding = cmp.Or(s.stopper(s.Meters), s.holder(s.Backlog.Lanes)); o.Counts.Waiting > 0 {
			o.Wait = s.waitOn(binding)
		}
	}
	for i, state := range s.Rules {
		info := s.limitInfo(s.policy.Rules[i], state)
		info.Binding = o.Counts.Waiting > 0 && binding != nil && binding.Limit == state.Limit
		o.Limits = append(o.Limits, info)
	}
	for _, b := range s.breakers[:min(len(s.breakers), MaxListed)] {
		o.Breakers = append(o.Breakers, Breaker(b))
	}
	o.Keys = s.busiest()
	return o
}

// holder returns the meter that sets the lanes' pace: one of the whole queue if that holds
// any of them, and otherwise a value of the limit that holds the most jobs.
func (s *scene) holder(lanes []*forecast.Lane) (most *forecast.Meter) {
	held := map[*limit.Limit]float64{}
	for _, lane := range lanes {
		for _, part := range lane.Parts {
			m := part.HeldBy
			if m == nil {
				continue
			}
			if slices.Contains(s.Backlog.Meters, m) {
				return m
			}
			if held[m.Limit] += part.Jobs * part.Copies * lane.Copies; most == nil || held[m.Limit] > held[most.Limit] {
				most = m
			}
		}
	}
	return most
}

func (s *scene) limitInfo(r store.Rule, m store.RuleState) LimitInfo {
	info := LimitInfo{
		Name: limit.ShortName(s.queue, r.Name), Kind: string(r.Kind), Allows: r.String(), Per: r.Per, Types: r.Types,
		Size: m.SizeAt(s.Now), PeriodSeconds: m.Limit.Period.Seconds(), InUse: m.InUse, Pace: m.Pace,
	}
	if info.PeriodSeconds > 0 {
		info.PerSecond = float64(info.Size) / info.PeriodSeconds
	}
	if r.Per == nil && r.Types == nil && r.Kind != limit.Switch {
		if info.Room, info.FullAt = new(max(m.Room, 0)), m.FullAt; info.Size == 0 {
			*info.Room = 0
		}
	}
	return info
}

func (s *scene) busiest() []KeyInfo {
	keys := []KeyInfo{}
	if s.policy.Key == "" {
		return keys
	}
	lanesOf := map[string][]*forecast.Lane{}
	for _, lane := range s.Backlog.Lanes {
		lanesOf[lane.Key] = append(lanesOf[lane.Key], lane)
	}
	values := map[string]string{}
	for value, meters := range s.Keys {
		k, jobs := KeyInfo{Key: limit.Fields(value)[0]}, 0.0
		for _, lane := range lanesOf[value] {
			for _, part := range lane.Parts {
				jobs += part.Jobs * part.Copies
			}
		}
		for _, m := range meters {
			size := m.SizeAt(s.Now)
			k.Paused = k.Paused || (m.Limit.Name == store.KeySwitch(s.queue) && size == 0)
			if m.Limit.Kind == limit.Slots && size > 0 && (k.Slots == 0 || size < k.Slots) {
				k.Slots, k.SlotsInUse = size, size-m.Room
			}
		}
		k.Waiting, values[k.Key] = int(math.Round(jobs)), value
		keys = append(keys, k)
	}
	slices.SortFunc(keys, func(a, b KeyInfo) int {
		return cmp.Or(b.Waiting-a.Waiting, b.SlotsInUse-a.SlotsInUse, cmp.Compare(a.Key, b.Key))
	})
	keys = keys[:min(len(keys), busiestKeys)]
	// A key with too few jobs to be held in the forecast still waits its turn at the queue's limit.
	shared := s.holder(s.Backlog.Lanes)
	if !slices.Contains(s.Backlog.Meters, shared) {
		shared = nil
	}
	for i := range keys {
		if k, value := &keys[i], values[keys[i].Key]; k.Waiting > 0 {
			if k.Wait = s.standstill(); k.Cause == "" {
				k.Wait = s.waitOn(cmp.Or(s.stopper(lanesOf[value][0].Meters), s.stopper(s.Meters), s.holder(lanesOf[value]), shared))
			}
		}
	}
	return keys
}
