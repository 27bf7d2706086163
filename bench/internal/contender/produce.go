package contender

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/bench/internal/rig"
	"github.com/sluice/sluice/queue"
)

// A Producer enqueues jobs with a system's own client.
type Producer struct {
	System System
	// Queue is the number of the queue.
	Queue int
	// Callers enqueue one job a call, side by side. With none, the system's fastest way is used.
	Callers int
	// Gap is a pause before each call.
	Gap time.Duration
	// WarmUp lets Node compile its hot paths before it is timed. Redis is flushed after that.
	WarmUp bool
}

// Sent says when jobs were enqueued.
type Sent struct {
	// Took is how long that lasted, and RedisCPU the processor time that Redis used meanwhile.
	Took, RedisCPU time.Duration
	// At holds the instant of each call, if the producer has a Gap.
	At []time.Duration
}

// Enqueue enqueues the payloads.
func (p Producer) Enqueue(t *rig.Trial, payloads []json.RawMessage) (sent Sent) {
	if p.System.Node() {
		child := t.StartNode("produce.js", struct {
			Producer
			Addr     string
			Payloads []json.RawMessage
		}{p, t.Addr, payloads})
		child.Receive(&sent) // it is ready
		redisBefore := t.RedisCPU()
		child.Send(orderStart)
		child.Receive(&sent)
		sent.RedisCPU = t.RedisCPU() - redisBefore
		child.Stop()
		return sent
	}

	const manyCallers = 64
	rdb := redis.NewClient(&redis.Options{Addr: t.Addr, PoolSize: manyCallers})
	defer rdb.Close()
	t.Check(rdb.Ping(t.Ctx).Err())
	kind, client := queue.Kind[json.RawMessage]{Queue: QueueName(p.Queue), Type: jobType}, queue.NewClient(rdb)
	var err error
	redisBefore, began := t.RedisCPU(), rig.Now()
	switch {
	case p.System == Asynq:
		if p.Callers == 0 {
			p.Callers = manyCallers // it has no call for a batch
		}
		stock := asynq.NewClientFromRedisClient(rdb)
		sent.At, err = p.oneByOne(t.Ctx, len(payloads), func(ctx context.Context, i int) error {
			_, err := stock.EnqueueContext(ctx, asynq.NewTask(jobType, payloads[i]), asynq.Queue(kind.Queue))
			return err
		})
	case p.Callers == 0:
		_, err = kind.EnqueueAll(t.Ctx, client, slices.Values(payloads))
	default:
		sent.At, err = p.oneByOne(t.Ctx, len(payloads), func(ctx context.Context, i int) error {
			_, err := kind.Enqueue(ctx, client, payloads[i])
			return err
		})
	}
	sent.Took = rig.Now() - began
	t.Check(err)
	sent.RedisCPU = t.RedisCPU() - redisBefore
	return sent
}

func (p Producer) oneByOne(ctx context.Context, n int, enqueue func(context.Context, int) error) ([]time.Duration, error) {
	at := make([]time.Duration, n)
	return at, rig.Together(n, p.Callers, func(i int) error {
		if p.Gap > 0 {
			time.Sleep(p.Gap)
			at[i] = rig.Now()
		}
		return enqueue(ctx, i)
	})
}
