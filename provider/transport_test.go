package provider_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/permit/permittest"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/workertest"
	"github.com/sluice/sluice/provider"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/semaphore"
	"github.com/sluice/sluice/throttle"
	"github.com/sluice/sluice/worker"
)

// A fixture is a client with the transport, and a provider that answers with the request's body.
type fixture struct {
	*testing.T
	rdb    *redis.Client
	client *http.Client
	url    string
	calls  atomic.Int32
}

func setUp(t *testing.T, c provider.Config) *fixture {
	t.Parallel()
	f := &fixture{T: t, rdb: redistest.New(t)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f.calls.Add(1); r.URL.Path == "/break" {
			panic(http.ErrAbortHandler)
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	t.Cleanup(server.Close)
	transport, err := provider.NewTransport(f.rdb, c)
	expect.NoError(f, err)
	f.client, f.url = &http.Client{Transport: transport}, server.URL
	return f
}

func (f *fixture) open(ctx context.Context, path, body string) (*http.Response, error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, f.url+path, io.NopCloser(strings.NewReader(body)))
	return f.client.Do(req)
}

// post waits 20 s at most, so a limit that has no room for longer refuses at once.
func (f *fixture) post(ctx context.Context, path, body string) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	resp, err := f.open(ctx, path, body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if echo, err := io.ReadAll(resp.Body); string(echo) != body {
		return cmp.Or(err, fmt.Errorf("the reply is %q", echo))
	}
	return nil
}

// refuser returns the limit that refuses a call, or "" if it is made.
func (f *fixture) refuser(ctx context.Context, path, body string) string {
	err := f.post(ctx, path, body)
	if refused, ok := errors.AsType[*throttle.RefusedError](err); ok {
		return refused.Limit
	} else if err != nil {
		f.Error(err)
	}
	return ""
}

// job runs one job of the user u on the queue q, at most once, and returns how it ended.
func (f *fixture) job(limits []worker.Limit, handle func(context.Context) error) queue.Status {
	return workertest.RunJob(f, f.rdb, worker.Queue{Name: "q", Key: "user", Limits: limits}, `{"user":"u"}`,
		func(ctx context.Context, _ *queue.Meta) error { return handle(ctx) })
}

func TestCallsAreChargedUnderEveryRouteThatMatches(t *testing.T) {
	f := setUp(t, provider.Config{
		Keys: map[string]provider.KeyFunc{"phone": provider.Body("to"), "token": provider.Query("access_token")},
		Routes: []provider.Route{
			{Host: "127.0.0.*", Rates: []throttle.Limit{{Name: "host", Window: "5/h", Per: "token"}}},
			{Method: "POST", Path: "/v1/*/sms/", Rates: []throttle.Limit{{Name: "phone", Window: "1/h", Per: "phone"}}},
			{Host: "elsewhere.test", Rates: []throttle.Limit{{Name: "other", Window: "1/h"}}},
		},
	})
	for i, c := range [][3]string{
		{"/v1/a/sms/send", `{"to": 1}`, ""}, {"/v1/b/sms", `to=1`, "phone"}, {"/v1/a/sms/send/now", `{"to": "2"}`, ""},
		{"/v1/a/smsx", `{"to": 1}`, ""}, {"/", ``, ""}, {"/", ``, ""}, {"/", ``, "host"},
	} {
		if got := f.refuser(t.Context(), c[0]+"?access_token=hunter2", c[1]); got != c[2] {
			t.Errorf("call %d: refused by %q, want %q", i, got, c[2])
		}
	}
	if keys := f.rdb.Keys(t.Context(), "*hunter2*").Val(); f.calls.Load() != 5 || len(keys) > 0 {
		t.Errorf("%d calls were made, and the token is in %q", f.calls.Load(), keys)
	}
}

func TestCallsWaitForTheirRate(t *testing.T) {
	f := setUp(t, provider.Config{Routes: []provider.Route{{Rates: []throttle.Limit{{Name: "rate", Rate: "10/s"}}}}})
	began := time.Now()
	for range 4 {
		expect.NoError(f, f.post(t.Context(), "/", "x"))
	}
	if took := time.Since(began); took < 300*time.Millisecond {
		t.Errorf("four calls took %s", took)
	}
}

func TestASlotIsHeldUntilTheBodyIsClosed(t *testing.T) {
	one := semaphore.Limit{Name: "slots", Slots: 1}
	f := setUp(t, provider.Config{Replies: provider.WeChat, Routes: []provider.Route{{Slots: []semaphore.Limit{one}}}})
	slots, err := semaphore.New(f.rdb, one)
	expect.NoError(f, err)
	resp, err := f.open(t.Context(), "/", "{}")
	expect.NoError(f, err)
	if _, err := slots.TryAcquire(t.Context()); !errors.Is(err, semaphore.ErrFull) {
		t.Errorf("with the body open: %v", err)
	}
	resp.Body.Close()
	if err := f.post(t.Context(), "/break", "{}"); err == nil {
		t.Error("a broken connection gave no error")
	}
	expect.NoError(f, f.post(t.Context(), "/", "{}"))
}

func TestAJobPaysForItsFirstCallAndLendsItsSlot(t *testing.T) {
	f := setUp(t, provider.Config{Routes: []provider.Route{{
		Rates: []throttle.Limit{{Use: "q/user", Per: "user"}}, Slots: []semaphore.Limit{{Use: "q/slot"}},
	}}})
	limits := []worker.Limit{{Name: "user", Window: "3/h", Per: []string{"user"}}, {Name: "slot", Slots: 1}}
	status := f.job(limits, func(ctx context.Context) error {
		var calls sync.WaitGroup
		for range 5 {
			calls.Go(func() { f.refuser(ctx, "/", "x") })
		}
		calls.Wait()
		return nil
	})
	if status.State != queue.Completed || f.calls.Load() != 3 {
		t.Errorf("%s after %d calls, want the limit's 3", status.State, f.calls.Load())
	}
	if err := f.post(t.Context(), "/", "x"); err == nil || !strings.Contains(err.Error(), `nothing gives its key "user"`) {
		t.Errorf("outside a job: %v", err)
	}
}

func TestARefusalHoldsTheLimitsThatItConcerns(t *testing.T) {
	f := setUp(t, provider.Config{
		Replies: provider.AliyunSMS, Recipient: "phone",
		Keys: map[string]provider.KeyFunc{"phone": provider.Query("phone"), "app": provider.Query("app")},
		Routes: []provider.Route{{Rates: []throttle.Limit{
			{Name: "all", Window: "99/s"}, {Name: "app", Window: "99/s", Per: "app"}, {Name: "phone", Window: "99/s", Per: "phone"},
		}}},
	})
	for i, c := range [][3]string{
		{"app=a&phone=1", "isv.BUSINESS_LIMIT_CONTROL", ""}, {"app=a&phone=1", "OK", "phone"},
		{"app=a&phone=2", "isv.MONTH_LIMIT_CONTROL", ""}, {"app=a&phone=3", "OK", "app"}, {"app=b&phone=3", "OK", ""},
	} {
		if i == 3 && provider.AliyunSMS.Code("isv.MONTH_LIMIT_CONTROL").Wait < time.Minute {
			continue // the quota is about to be reset
		}
		if got := f.refuser(t.Context(), "/?"+c[0], fmt.Sprintf(`{"Code": %q}`, c[1])); got != c[2] {
			t.Errorf("call %d: refused by %q, want %q", i, got, c[2])
		}
	}
}

func TestDoTurnsRepliesIntoOutcomes(t *testing.T) {
	const busy = `{"errcode": 43108}`
	for name, c := range map[string]struct {
		runs   [][]string // the bodies of each run's calls; "" breaks the connection
		state  queue.State
		reason string
	}{
		"a refusal is tried again":           {[][]string{{busy}, {"{}"}}, queue.Completed, ""},
		"an error that the SDK overlooks":    {[][]string{{`{"errcode": 40003, "errmsg": "bad hunter2"}`}}, queue.Archived, "200 OK: 40003 bad [redacted]"},
		"no reply":                           {[][]string{{""}}, queue.Archived, "the outcome is unknown: no reply from 127.0.0.1"},
		"a refusal after an unknown outcome": {[][]string{{"", busy}}, queue.Archived, "the outcome is unknown"},
		"the SDK's own retry succeeds":       {[][]string{{"", "{}"}}, queue.Completed, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, provider.Config{Replies: provider.WeChat})
			var runs atomic.Int32
			status := f.job(nil, func(ctx context.Context) error {
				return provider.Do(ctx, func(ctx context.Context) (err error) {
					for _, body := range c.runs[runs.Add(1)-1] {
						err = f.post(ctx, map[bool]string{true: "/break"}[body == ""]+"?access_token=hunter2", body)
					}
					return err
				})
			})
			if status.State != c.state || int(runs.Load()) != len(c.runs) || !strings.Contains(status.Error, c.reason) || strings.Contains(status.Error, "hunter2") {
				t.Errorf("%s after %d runs: %s", status.State, runs.Load(), status.Error)
			}
		})
	}
}

func TestAShareAppliesBesideARouteWithoutOne(t *testing.T) {
	f := setUp(t, provider.Config{Routes: []provider.Route{
		{Rates: []throttle.Limit{{Use: "q/account"}}},
		{Path: "/bulk", Rates: []throttle.Limit{{Use: "q/account", Share: 0.5}}},
	}})
	permittest.Publish(t, f.rdb, limit.Spec{Name: "q/account", Window: "4/h"})
	for _, path := range []string{"/bulk", "/urgent"} {
		for i, want := range []string{"", "", "q/account"} {
			if got := f.refuser(t.Context(), path, ""); got != want {
				t.Errorf("call %d to %s was refused by %q, want %q", i, path, got, want)
			}
		}
	}
}

func TestLimitsThatWouldBeIgnoredAreRefused(t *testing.T) {
	rate := throttle.Limit{Name: "api", Rate: "10/s", Per: "the phone"}
	quota, slots := throttle.Limit{Name: "api", Quota: "9/day"}, semaphore.Limit{Name: "api", Slots: 1}
	type routes = []provider.Route
	for name, c := range map[string]struct {
		config provider.Config
		want   string
	}{
		"two rates":         {provider.Config{Routes: routes{{Rates: []throttle.Limit{rate, quota}}}}, `routes[0]: limit "api"`},
		"a rate and slots":  {provider.Config{Routes: routes{{Rates: []throttle.Limit{quota}}, {Slots: []semaphore.Limit{slots}}}}, `routes[1]: limit "api"`},
		"a stray recipient": {provider.Config{Recipient: "phone", Routes: routes{{Rates: []throttle.Limit{rate}}}}, "recipient:"},
		"one limit on two routes": {provider.Config{Recipient: "the phone", Routes: routes{
			{Path: "/a", Rates: []throttle.Limit{rate}}, {Path: "/b", Rates: []throttle.Limit{rate}},
		}}, "<nil>"},
	} {
		if _, err := provider.NewTransport(new(redis.Client), c.config); !strings.HasPrefix(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

func TestMistakesInRoutesAreNamed(t *testing.T) {
	for want, route := range map[string]provider.Route{
		"routes[0]: host:":           {Host: "https://api.example.com"},
		"routes[0]: path:":           {Path: "v1/refunds"},
		`routes[0]: limit "a": rate`: {Rates: []throttle.Limit{{Name: "a", Rate: "fast"}}},
	} {
		if _, err := provider.NewTransport(new(redis.Client), provider.Config{Routes: []provider.Route{route}}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
