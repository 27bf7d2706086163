package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/store/pb"
)

// Queues lists the names of all queues, in order.
func Queues(ctx context.Context, rdb redis.UniversalClient) ([]string, error) {
	names, err := rdb.SMembers(ctx, queuesKey).Result()
	slices.Sort(names)
	return names, err
}

// Exists reports whether a producer or a worker has used the queue.
func (q *Queue) Exists(ctx context.Context) (bool, error) {
	if n, err := q.rdb.Exists(ctx, q.stateKey()).Result(); n > 0 || err != nil {
		return n > 0, err
	}
	return q.rdb.SIsMember(ctx, queuesKey, q.name).Result()
}

// SetPaused pauses or resumes the queue in asynq's way, which stock servers heed too.
func (q *Queue) SetPaused(ctx context.Context, paused bool) error {
	return pauseScript.Run(ctx, q.rdb, q.keys, paused).Err()
}

// KeyPaused reports whether a key is paused by itself. A long key may be given as its hash.
func (q *Queue) KeyPaused(ctx context.Context, key string) (bool, error) {
	pauses, err := q.rdb.HMGet(ctx, limit.SizesKey(KeySwitch(q.name)), limit.Meanings(key)...).Result()
	return slices.ContainsFunc(pauses, func(pause any) bool { return pause != nil }), err
}

// Adjusted reports, in one round trip, which of the named limits may have overrides or holds.
func Adjusted(ctx context.Context, rdb redis.UniversalClient, limits []string) ([]bool, error) {
	pipe, found := rdb.Pipeline(), make([]*redis.IntCmd, len(limits))
	for i, name := range limits {
		found[i] = pipe.Exists(ctx, limit.SizesKey(name), limit.HoldsKey(name))
	}
	_, err := pipe.Exec(ctx)
	adjusted := make([]bool, len(limits))
	for i := range found {
		adjusted[i] = found[i].Val() > 0
	}
	return adjusted, err
}

// Wake makes the queue's workers look at it now, rather than at their next tick.
func (q *Queue) Wake(ctx context.Context) error { return q.rdb.Publish(ctx, q.timersKey(), "").Err() }

var pauseScript = load("pause.lua")

// A Process is a live worker or stock server.
type Process struct {
	ID, Host string
	PID      int
	Started  time.Time
	// Handlers is by queue. It is 0 where a worker has no handler for the queue.
	Handlers             map[string]int
	Concurrency, Running int
	Stock                bool
}

// Processes lists the live processes, oldest first.
func Processes(ctx context.Context, rdb redis.UniversalClient) ([]Process, error) {
	keys, err := rdb.ZRange(ctx, serversKey, 0, -1).Result()
	if err != nil {
		return nil, err
	}
	pipe, records := rdb.Pipeline(), make([]*redis.StringCmd, len(keys))
	for i, key := range keys {
		records[i] = pipe.Get(ctx, key)
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	var all []Process
	for _, record := range records {
		data, err := record.Bytes()
		if err != nil && !errors.Is(err, redis.Nil) {
			return nil, err
		}
		var info pb.Server
		if err != nil || proto.Unmarshal(data, &info) != nil {
			continue
		}
		p := Process{
			ID: info.ServerId, Host: info.Host, PID: int(info.Pid), Started: info.StartTime.AsTime(), Handlers: map[string]int{},
			Concurrency: int(info.Concurrency), Running: int(info.ActiveWorkerCount), Stock: !strings.HasPrefix(info.ServerId, serverMark),
		}
		for queue, n := range info.Queues {
			p.Handlers[queue] = int(n)
		}
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b Process) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID)) })
	return all, nil
}

// SetHandlers says how many of the queue's jobs the process runs at once. asynq's tools
// show that as the queue's weight. Call it before the first [Server.Beat].
func (s *Server) SetHandlers(queue string, n int) {
	s.info.Queues[queue] = int32(n) //nolint:gosec // the config bounds it
}
