package queue_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/hibiken/asynq"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

func TestOverviewsGoOnAfterAnError(t *testing.T) {
	_, client := published(t, worker.Queue{})
	var errs []error
	for o, err := range client.Overviews(t.Context(), []string{"none", exports.Queue}) {
		if errs = append(errs, err); err == nil && o.Queue != exports.Queue {
			t.Errorf("got the queue %q", o.Queue)
		}
	}
	if len(errs) != 2 || !errors.Is(errs[0], queue.ErrNoQueue) || errs[1] != nil {
		t.Errorf("got %v", errs)
	}
}

func TestAnOverviewRunsNoScriptForALimitThatIsLeftAlone(t *testing.T) {
	t.Parallel()
	scripts := func(limits int) int64 {
		var q worker.Queue
		for i := range limits {
			q.Limits = append(q.Limits, worker.Limit{Name: fmt.Sprint("l", i), Rate: "5/s"})
		}
		rdb := redistest.New(t)
		publish(t, rdb, q)
		count := redistest.CountScripts(rdb)
		expect.Value(queue.NewClient(rdb).Overview(t.Context(), exports.Queue))(t)
		return count.Load()
	}
	if one, many := scripts(1), scripts(32); one != many {
		t.Errorf("%d scripts for one limit, and %d for 32", one, many)
	}
}

func TestAStockTaskIsCancelledAtEitherEndOfItsList(t *testing.T) {
	t.Parallel()
	rdb := redistest.New(t)
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		expect.Value(asynq.NewClientFromRedisClient(rdb).Enqueue(asynq.NewTask("job", nil), asynq.TaskID(id)))(t)
	}
	for _, id := range []string{"e", "a", "c"} {
		expect.NoError(t, queue.NewClient(rdb).Cancel(t.Context(), "default", id))
	}
	if left := rdb.LRange(t.Context(), "asynq:{default}:pending", 0, -1).Val(); !slices.Equal(left, []string{"d", "b"}) {
		t.Errorf("pending: %q", left)
	}
}
