package sdktest

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stripe/stripe-go/v85"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/workertest"
	"github.com/sluice/sluice/provider"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/throttle"
	"github.com/sluice/sluice/worker"
)

func TestStripesSDKIsChargedOnceForEachRequest(t *testing.T) {
	const (
		refunded = `200{"id": "re_1", "object": "refund"}`
		tooFast  = `429{"error": {"type": "invalid_request_error", "code": "rate_limit"}}`
		locked   = `429{"error": {"type": "invalid_request_error", "code": "lock_timeout"}}`
		declined = `402{"error": {"type": "card_error", "code": "card_declined"}}`
	)
	for name, c := range map[string]struct {
		replies []string // each a status and a body
		runs    int32
		state   queue.State
	}{
		"the job pays for the first":     {[]string{refunded}, 1, queue.Completed},
		"the SDK retries by itself":      {[]string{locked, locked, refunded}, 1, queue.Completed},
		"a rate limit spends no attempt": {[]string{tooFast, refunded}, 2, queue.Completed},
		"a decline is archived":          {[]string{declined}, 1, queue.Archived},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rdb, account := redistest.New(t), throttle.Limit{Use: "q/account"}
			var requests, runs atomic.Int32
			client, base := clientFor(t, rdb, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if key := r.Header.Get("Idempotency-Key"); key != "job" || r.FormValue("charge") != "ch_1" {
					t.Errorf("key %q, form %v", key, r.Form)
				}
				reply := c.replies[requests.Add(1)-1]
				status, _ := strconv.Atoi(reply[:3])
				w.WriteHeader(status)
				_, _ = io.WriteString(w, reply[3:])
			}), provider.Config{Replies: provider.Stripe, Routes: []provider.Route{{Path: "/v1/", Rates: []throttle.Limit{account}}}})
			sdk := stripe.NewClient("sk_test_none", stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
				URL: &base, HTTPClient: client, LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull},
			})))

			status := workertest.RunJob(t, rdb, worker.Queue{Name: "q", Limits: []worker.Limit{{Name: "account", Window: "10/h"}}}, "{}", func(ctx context.Context, job *queue.Meta) error {
				runs.Add(1)
				return provider.Do(ctx, func(ctx context.Context) error {
					params := &stripe.RefundCreateParams{Charge: new("ch_1")}
					params.SetIdempotencyKey(job.ID)
					_, err := sdk.V1Refunds.Create(ctx, params)
					return err
				})
			})
			limiter, err := throttle.New(rdb, account)
			expect.NoError(t, err)
			left, err := limiter.Peek(t.Context())
			expect.NoError(t, err)
			if n := len(c.replies); status.State != c.state || runs.Load() != c.runs || int(requests.Load()) != n || left.Remaining != 10-n {
				t.Errorf("%s (%s) after %d runs and %d requests, with %d permits left", status.State, status.Error, runs.Load(), requests.Load(), left.Remaining)
			}
		})
	}
}
