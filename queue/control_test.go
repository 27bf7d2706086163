package queue_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

func TestResumeKeySaysWhetherTheKeyWasPaused(t *testing.T) {
	rdb, client := published(t, worker.Queue{Key: "user"})
	redistest.Resend(rdb)
	ctx, long, listed := t.Context(), strings.Repeat("x", 300), strings.Repeat("y", 300)
	for _, key := range []string{"ann lee", long, listed} {
		expect.NoError(t, client.PauseKey(ctx, exports.Queue, key))
	}
	for _, c := range []struct {
		key  string
		want bool
	}{{"an lee", false}, {"ann lee", true}, {"ann lee", false}, {long, true}, {limit.Value(listed), true}} {
		if got, err := client.ResumeKey(ctx, exports.Queue, c.key); got != c.want || err != nil {
			t.Errorf("ResumeKey(%.20q) = %t, %v; want %t", c.key, got, err, c.want)
		}
	}
	if left := expect.Value(client.Overview(ctx, exports.Queue))(t).PausedKeys; len(left) > 0 {
		t.Errorf("still paused: %q", left)
	}
}

func TestAwaitSaysHowToKeepAJobThatItCannotFind(t *testing.T) {
	_, client := published(t, worker.Queue{})
	if _, err := client.Await(t.Context(), exports.Queue, "gone"); !errors.Is(err, queue.ErrNotFound) || !strings.Contains(err.Error(), "queue.Retention") {
		t.Errorf("got %v", err)
	}
}
