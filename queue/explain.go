package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/forecast"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/store"
)

// Explain reads a job and, if it waits, says why, where it stands and when it should
// start. It takes a few milliseconds at any backlog. It may return [ErrNotFound].
func (c *Client) Explain(ctx context.Context, queue, id string) (JobInfo, error) {
	q, p, err := c.open(ctx, queue)
	if errors.Is(err, ErrNoQueue) {
		return JobInfo{}, errors.Join(notFound(queue, id), err)
	} else if err != nil {
		return JobInfo{}, err
	}
	job, err := q.Job(ctx, id)
	switch {
	case err != nil:
		return JobInfo{}, redisError(queue, err)
	case job.State == "":
		return JobInfo{}, notFound(queue, id)
	}
	info := infoOf(queue, id, p, job, math.MaxInt)
	if info.State.Ended() || info.State == Active || job.Task == nil {
		return info, nil
	}
	processes, err := store.Processes(ctx, c.rdb)
	if err != nil {
		return JobInfo{}, redisError(queue, err)
	}
	s, err := survey(ctx, q, p, processes, job.Task)
	if err != nil {
		return JobInfo{}, redisError(queue, err)
	}
	s.explain(&info)
	return info, nil
}

// A scene is all that bears on when a queue's jobs start.
type scene struct {
	*store.Survey
	queue             string
	policy            *store.Policy
	breakers          []store.BreakerState
	workers, handlers int
	stock             string // a stock server that reads the queue
}

func survey(ctx context.Context, q *store.Queue, p *store.Policy, processes []store.Process, job *store.Task) (_ *scene, err error) {
	s := &scene{queue: q.Name(), policy: p}
	for _, process := range processes {
		if n, reads := process.Handlers[s.queue]; reads && process.Stock {
			s.stock = fmt.Sprintf("%s (pid %d)", process.Host, process.PID)
		} else if n > 0 {
			s.workers, s.handlers = s.workers+1, s.handlers+n
		}
	}
	for s.Survey, err = q.Survey(ctx, s.policy, job); errors.Is(err, store.ErrStale); s.Survey, err = q.Survey(ctx, s.policy, job) {
		if s.policy, err = q.Policy(ctx); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	if s.breakers, err = q.Breakers(ctx, MaxListed, slices.Collect(maps.Keys(s.Keys))...); err != nil {
		return nil, err
	}
	s.addMeters()
	return s, nil
}

// addMeters lets the forecast see the workers' handlers as slots, and an open breaker as a closed key.
func (s *scene) addMeters() {
	// Until a run has ended, handlers tell nothing, unless all are taken.
	if s.handlers > 0 && (s.RunTime > 0 || s.Active >= s.handlers) {
		s.Backlog.Meters = append(s.Backlog.Meters, &forecast.Meter{
			Limit:   &limit.Limit{Kind: limit.Slots, Size: s.handlers},
			Reading: forecast.Reading{Own: -1, Later: -1, Room: s.handlers - s.Active},
		})
	}
	open := map[string]bool{}
	for _, b := range s.breakers {
		if b.Queue || b.State != "open" {
			continue
		}
		for _, value := range limit.Meanings(b.Key) {
			open[value] = true
		}
	}
	closed := &limit.Limit{Name: store.KeyBreaker(s.queue), Kind: limit.Switch, Size: 1}
	for _, lane := range s.Backlog.Lanes {
		if open[lane.Key] {
			m := &forecast.Meter{Limit: closed, Value: lane.Key}
			if lane.Meters = append(slices.Clip(lane.Meters), m); lane == s.Lane {
				s.Meters = append(s.Meters, m)
			}
		}
	}
}

func (s *scene) explain(info *JobInfo) {
	if !info.WaitingSince.IsZero() { // a stock client's task has no place until it is sorted
		info.Place = s.Place
	}
	if info.Wait = s.standstill(); info.Cause == "" {
		eta, starts := s.Backlog.Start(s.Lane, s.Part, s.Turn)
		last := s.lastToFit()
		if last != nil && !eta.IsZero() && last.FitsAt.After(eta) {
			eta = last.FitsAt
		}
		if info.Wait = s.waitOn(cmp.Or(s.stopper(s.Meters), s.Part.HeldBy, last)); !eta.IsZero() {
			info.ETA, info.Ahead = eta.Round(time.Millisecond), max(int(math.Round(starts))-1, 0)
		}
	}
	if info.Due.After(s.Now) {
		info.Place, info.Ahead, info.Wait = 0, 0, because(BySchedule, "It is delayed.")
		if info.State == Retrying {
			info.Reason = "It waits to be tried again."
		}
		if !info.ETA.IsZero() && info.Due.After(info.ETA) {
			info.ETA = info.Due.Round(time.Millisecond)
		}
	}
}

// lastToFit returns the meter that will be the last to have room for the job, if any has none.
// The time of full slots is only a bound, for a holder that died.
func (s *scene) lastToFit() (last *forecast.Meter) {
	for _, m := range s.Meters {
		if m.Limit.Kind != limit.Slots && !m.FitsAt.IsZero() && (last == nil || m.FitsAt.After(last.FitsAt)) {
			last = m
		}
	}
	return last
}

// stopper returns a meter that allows nothing now, whatever has been started.
func (s *scene) stopper(meters []*forecast.Meter) (held *forecast.Meter) {
	for _, m := range meters {
		if m.SizeAt(s.Now) == 0 {
			return m
		}
		if !m.HeldUntil.IsZero() && (held == nil || m.HeldUntil.After(held.HeldUntil)) {
			held = m
		}
	}
	return held
}

// standstill says what keeps the whole queue from moving until someone acts, if anything does.
func (s *scene) standstill() Wait {
	switch {
	case s.Paused:
		return because(ByPause, "The queue is paused.")
	case s.stock != "":
		return because(ByStandBy, "Workers stand by while a stock asynq server, %s, reads the queue without limits.", s.stock)
	case s.Released:
		return because(ByStandBy, "The queue was released to stock asynq, and no server reads it.")
	case s.workers == 0:
		return because(ByNoWorker, "No live worker handles the queue.")
	case len(s.breakers) > 0 && s.breakers[0].Queue && s.breakers[0].State == "open":
		if n := s.breakers[0].Failures; n > 0 {
			return because(ByBreaker, "The queue's breaker is open after %d failures in a row: only probes start.", n)
		}
		return because(ByBreaker, "The queue's breaker is open, as the provider is unavailable: only probes start.")
	}
	return Wait{}
}

func because(cause Cause, format string, args ...any) Wait {
	return Wait{Cause: cause, WaitingOn: string(cause), Reason: fmt.Sprintf(format, args...)}
}

// waitOn says in words that a meter holds something. Without a meter, only handlers are lacking.
func (s *scene) waitOn(m *forecast.Meter) Wait {
	if m == nil || m.Limit.Name == "" {
		return because(ByWorkers, "No limit binds: it waits for one of the workers' %d handlers.", s.handlers)
	}
	name, key := limit.ShortName(s.queue, m.Limit.Name), strings.Join(limit.Fields(m.Value), ", ")
	subject := "The queue"
	if m.Limit.Name != store.QueueSwitch(s.queue) {
		subject = fmt.Sprintf("The key %q", key)
	}
	builtIn, size, held := strings.HasPrefix(name, "."), m.SizeAt(s.Now), m.HeldUntil.Sub(s.Now).Round(100*time.Millisecond)
	switch {
	case m.Limit.Name == store.KeyBreaker(s.queue):
		return because(ByBreaker, "The breaker of the key %q is open: only probes start.", key)
	case m.Limit.Name == store.OrderSlot(s.queue):
		return Wait{ByLimit, "ordered", subject + " runs one job at a time, in order."}
	case builtIn && size == 0:
		return because(ByPause, "%s is paused.", subject)
	case builtIn:
		return because(BySlowDown, "%s is slowed down for another %s.", subject, max(held, 0))
	}
	if subject = fmt.Sprintf("Limit %q", name); m.Value != "" {
		subject += fmt.Sprintf(" for %q", key)
	}
	switch {
	case size == 0:
		return Wait{ByLimit, name, subject + " is closed by its hours, a tier or an override."}
	case !m.HeldUntil.IsZero():
		return because(BySlowDown, "%s is slowed down for another %s.", subject, held)
	}
	inForce := *m.Limit
	inForce.Size, inForce.Schedule = size, nil
	if m.Pace < 1 {
		return Wait{ByLimit, name, fmt.Sprintf("%s allows %s, and has adapted to %.0f%% of that.", subject, inForce, 100*m.Pace)}
	}
	return Wait{ByLimit, name, fmt.Sprintf("%s allows %s.", subject, inForce)}
}
