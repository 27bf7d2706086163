package worker_test

import (
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

func TestOperationsWorkOnEveryKindOfRedis(t *testing.T) {
	for name, open := range map[string]func(*testing.T) redis.UniversalClient{
		"cluster":  func(t *testing.T) redis.UniversalClient { return redistest.Cluster(t) },
		"embedded": func(t *testing.T) redis.UniversalClient { return redistest.Embedded(t) },
		"with the documented ACL rule": func(t *testing.T) redis.UniversalClient {
			server := redistest.Real(t)
			rdb := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "sluice", Password: redistest.AddUser(t, server.Client())})
			t.Cleanup(func() { rdb.Close() })
			return rdb
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, worker.Queue{Key: "user", Concurrency: 2, Limits: []worker.Limit{
				{Name: "phone", Window: "1/h", Per: []string{"phone"}}, {Name: "sending", Slots: 2, Per: []string{"user"}},
			}})
			rdb, ctx := open(t), t.Context()
			f.client = queue.NewClient(rdb)
			w, err := worker.New(rdb, f.config)
			f.must(err)
			worker.Handle(w, kind, f.recording(nil))
			stop := f.run(w)
			// There are more side lanes than a survey reads.
			var last string
			for i := range 360 {
				last = f.enqueue(args{User: "{a}", Phone: fmt.Sprint(i % 120)}, queue.Tags("spring"))
			}
			f.until("each phone has had one", func() bool { return f.overview().Processed == 120 })
			info, o := f.explain(last), f.overview()
			f.wantWait(info.Wait, "phone", `for "119"`)
			f.wantWait(o.Wait, "phone", "1 in any hour")
			if hours, empty := info.ETA.Sub(o.Time).Hours(), o.EmptyAt.Sub(o.Time).Hours(); hours < 1.9 || hours > 2.1 || empty < 1.9 || empty > 2.1 {
				t.Errorf("the job starts in %.2f h and the queue is empty in %.2f h, want 2", hours, empty)
			}
			stop()

			f.must(f.client.Pause(ctx, kind.Queue))
			f.must(f.client.PauseKey(ctx, kind.Queue, "{a}"))
			if n := len(f.list(queue.Filter{Key: "{a}"}, 70)); n != 240 {
				t.Errorf("listed %d jobs, want 240", n)
			}
			all := f.wantTally(queue.Tally{Jobs: 240})
			all(f.client.CancelAll(ctx, kind.Queue, campaign))
			all(f.client.RetryAll(ctx, kind.Queue, queue.Bulk{Filter: queue.Filter{State: queue.Cancelled}}))
			all(f.client.CancelAll(ctx, kind.Queue, queue.Bulk{All: true}))
			all(f.client.DeleteAll(ctx, kind.Queue, campaign))
		})
	}
}
