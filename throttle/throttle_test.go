package throttle_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/permit/permittest"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/throttle"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, rdb redis.UniversalClient, limits ...throttle.Limit) *throttle.Limiter {
	t.Helper()
	return expect.Value(patient.New(rdb, limits...))(t)
}

// drain returns how many of n calls are allowed.
func drain(t *testing.T, l *throttle.Limiter, n int, keys ...string) (allowed int) {
	t.Helper()
	for range n {
		if expect.Value(l.Allow(t.Context(), keys...))(t).Allowed {
			allowed++
		}
	}
	return allowed
}

func wantCount(t *testing.T, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %d, want %d", what, got, want)
	}
}

// Each allows 5 now, and no more while a test runs.
var kinds = []throttle.Limit{
	{Name: "rate", Rate: "5/day", Burst: 5},
	{Name: "window", Window: "5/day"},
	{Name: "buckets", Window: "5/day", Buckets: 24},
	{Name: "quota", Quota: "5/366day"},
}

func TestLimiter(t *testing.T) {
	redistest.Conform(t, map[string]func(*testing.T, *redis.Client){
		"concurrent callers get exactly the limit": func(t *testing.T, rdb *redis.Client) {
			for _, kind := range kinds {
				var allowed atomic.Int64
				var callers sync.WaitGroup
				for range 3 {
					limiter := open(t, rdb, kind)
					for range 20 {
						callers.Go(func() { allowed.Add(int64(drain(t, limiter, 2))) })
					}
				}
				callers.Wait()
				wantCount(t, kind.Name, int(allowed.Load()), 5)
			}
		},
		"all limits are charged or none": func(t *testing.T, rdb *redis.Client) {
			limiter := open(t, rdb,
				throttle.Limit{Name: "account", Window: "5/h"},
				throttle.Limit{Name: "tenant", Window: "3/h", Per: "tenant"},
				throttle.Limit{Name: "phone", Window: "2/h", Per: "tenant, phone"})
			wantCount(t, "one phone", drain(t, limiter, 4, "a", "9007199254740992"), 2)
			wantCount(t, "its tenant", drain(t, limiter, 4, "a", "9007199254740993"), 1)
			wantCount(t, "another tenant", drain(t, limiter, 4, `{b} "c"`, "9007199254740992"), 2)
			if d := expect.Value(limiter.Allow(t.Context(), "c", "1"))(t); d.Allowed || d.Limit != "account" || d.RetryAfter < 59*time.Minute {
				t.Errorf("beyond the account: %+v", d)
			}
			expect.NoError(t, limiter.Reset(t.Context(), "a", "9007199254740992"))
			wantCount(t, "after a reset that is not the account's", drain(t, limiter, 1, "a", "9007199254740992"), 0)
		},
		"a script that is resent counts once": func(t *testing.T, rdb *redis.Client) {
			redistest.Resend(rdb)
			for _, kind := range kinds {
				limiter := open(t, rdb, kind)
				wantCount(t, kind.Name, drain(t, limiter, 4), 4)
				d := expect.Value(limiter.Allow(t.Context()))(t)
				expect.NoError(t, limiter.Refund(t.Context(), d))
				wantCount(t, kind.Name+" after a refund", drain(t, limiter, 3), 1)
			}
		},
		"a refund and a reset give room back": func(t *testing.T, rdb *redis.Client) {
			for _, kind := range kinds {
				limiter := open(t, rdb, kind)
				drain(t, limiter, 2)
				d := expect.Value(limiter.Cost(3).Allow(t.Context()))(t)
				wantCount(t, kind.Name, drain(t, limiter, 1), 0)
				expect.NoError(t, errors.Join(limiter.Refund(t.Context(), d), limiter.Refund(t.Context(), d)))
				wantCount(t, kind.Name+" after a refund", drain(t, limiter, 6), 3)
				expect.NoError(t, limiter.Reset(t.Context()))
				wantCount(t, kind.Name+" after a reset", drain(t, limiter, 6), 5)
			}
		},
		"a cost that cannot fit is an error": func(t *testing.T, rdb *redis.Client) {
			for _, kind := range kinds {
				if err := open(t, rdb, kind).Cost(6).Wait(t.Context()); !errors.Is(err, throttle.ErrTooCostly) {
					t.Errorf("%s: %v", kind.Name, err)
				}
			}
		},
		"reservations queue up to their bound": func(t *testing.T, rdb *redis.Client) {
			limiter := open(t, rdb, throttle.Limit{Name: "rate", Rate: "1/h"})
			for i := range 4 {
				d := expect.Value(limiter.Reserve(t.Context(), 150*time.Minute))(t)
				if wait := max(time.Until(d.Start), d.RetryAfter); d.Allowed != (i < 3) || wait.Round(hour) != time.Duration(i)*hour {
					t.Errorf("reservation %d: %+v", i, d)
				}
			}
		},
		"one key's reservation holds up no other key": func(t *testing.T, rdb *redis.Client) {
			limiter := open(t, rdb, throttle.Limit{Name: "all", Rate: "1/s", Burst: 10}, throttle.Limit{Name: "phone", Rate: "1/h", Per: "phone"})
			drain(t, limiter, 1, "a")
			if d := expect.Value(limiter.Reserve(t.Context(), 2*hour, "a"))(t); d.Allowed || d.RetryAfter.Round(hour) != hour {
				t.Errorf("got %+v", d)
			}
			wantCount(t, "another key", drain(t, limiter, 1, "b"), 1)
		},
		"a published limit is followed": func(t *testing.T, rdb *redis.Client) {
			limiter := open(t, rdb, throttle.Limit{Use: "sms/tenant", Per: "tenant"})
			if _, err := limiter.Allow(t.Context(), "a"); !errors.Is(err, throttle.ErrUndefined) {
				t.Errorf("before it is published: %v", err)
			}
			permittest.Publish(t, rdb, limit.Spec{Name: "sms/tenant", Window: "2/h"}, "tenant")
			wantCount(t, "published", drain(t, limiter, 2, "a"), 2)
			permittest.Publish(t, rdb, limit.Spec{Name: "sms/tenant", Window: "3/h"}, "tenant")
			wantCount(t, "raised", drain(t, limiter, 3, "a"), 1)
			if _, err := open(t, rdb, throttle.Limit{Use: "sms/tenant"}).Allow(t.Context()); !errors.Is(err, throttle.ErrUnsuitable) {
				t.Errorf("without its key: %v", err)
			}
			permittest.Publish(t, rdb, limit.Spec{Name: "sms/tenant", Slots: 3}, "tenant")
			if _, err := limiter.Allow(t.Context(), "b"); !errors.Is(err, throttle.ErrUnsuitable) {
				t.Errorf("with slots: %v", err)
			}
		},
		"a share leaves the rest": func(t *testing.T, rdb *redis.Client) {
			for name, spec := range map[string]limit.Spec{"sms/window": {Window: "10/day"}, "sms/rate": {Rate: "10/day", Burst: 10}} {
				spec.Name = name
				permittest.Publish(t, rdb, spec)
				wantCount(t, name+", the share", drain(t, open(t, rdb, throttle.Limit{Use: name, Share: 0.3}), 10), 3)
				wantCount(t, name+", the rest", drain(t, open(t, rdb, throttle.Limit{Use: name}), 10), 7)
			}
			expect.NoError(t, throttle.Control(rdb, "sms/window").SetSize(t.Context(), throttle.Override{Size: 20}))
			wantCount(t, "the share of an override", drain(t, open(t, rdb, throttle.Limit{Use: "sms/window", Share: 0.3}), 10), 3)
		},
		"a rate in use heeds a new hold": func(t *testing.T, rdb *redis.Client) {
			limiter := open(t, rdb, throttle.Limit{Name: "user", Rate: "5/day", Burst: 5, Per: "user"})
			before := expect.Value(limiter.Allow(t.Context(), "a"))(t)
			expect.NoError(t, throttle.Control(rdb, "user").Hold(t.Context(), hour, "a"))
			wantCount(t, "the held key", drain(t, limiter, 1, "a"), 0)
			after := expect.Value(limiter.Allow(t.Context(), "b"))(t) // by another script
			if before.Remaining != 4 || after.Remaining != 4 || before.Size != after.Size || before.ResetAfter != after.ResetAfter {
				t.Errorf("a first call got %+v, and then %+v", before, after)
			}
		},
		"overrides and holds apply to one key": func(t *testing.T, rdb *redis.Client) {
			limiter, controls := open(t, rdb, throttle.Limit{Name: "user", Window: "2/h", Per: "user"}), throttle.Control(rdb, "user")
			expect.NoError(t, controls.SetSize(t.Context(), throttle.Override{Key: []string{"big"}, Size: 4}, throttle.Override{Key: []string{"closed"}}))
			expect.NoError(t, controls.Hold(t.Context(), hour, "held"))
			for key, want := range map[string]int{"big": 4, "usual": 2, "closed": 0, "held": 0} {
				wantCount(t, key, drain(t, limiter, 5, key), want)
			}
			expect.NoError(t, controls.ClearHold(t.Context(), "held"))
			expect.Eventually(t, "the refusal is checked again", func() bool { return drain(t, limiter, 1, "held") == 1 })
		},
	})
}

func TestLimiterOnCluster(t *testing.T) {
	t.Parallel()
	rdb := redistest.Cluster(t)
	_, err := throttle.New(rdb, throttle.Limit{Name: "a/x", Rate: "1/s"}, throttle.Limit{Use: "b/y"})
	if err == nil || !strings.Contains(err.Error(), "give them one owner") {
		t.Errorf("limits of two owners: %v", err)
	}
	limiter := open(t, rdb, throttle.Limit{Name: "api/all", Quota: "5/366day"}, throttle.Limit{Name: "api/key", Window: "2/h", Per: "key"})
	expect.NoError(t, throttle.Control(rdb, "api/key").SetSize(t.Context(), throttle.Override{Key: []string{"}{x}"}, Size: 3}))
	wantCount(t, "a key with braces", drain(t, limiter, 5, "}{x}"), 3)
	for _, key := range rdb.Keys(t.Context(), "*").Val() {
		if !strings.HasPrefix(key, "sluice:{api}:") {
			t.Errorf("%q is in another slot", key)
		}
	}
}

func TestConcurrentCallsShareRoundTrips(t *testing.T) {
	rdb := redistest.New(t)
	scripts := redistest.CountScripts(rdb)
	redistest.Intercept(rdb, func(send func() error) error { time.Sleep(20 * ms); return send() })
	limiter := open(t, rdb, throttle.Limit{Name: "user", Rate: "1/s", Per: "user"})
	var callers sync.WaitGroup
	for i := range 500 {
		callers.Go(func() { wantCount(t, "a new key", drain(t, limiter, 1, fmt.Sprint(i)), 1) })
	}
	callers.Wait()
	if n := scripts.Load(); n > 100 {
		t.Errorf("500 calls took %d scripts", n)
	}
}

func TestAFloodStaysInTheProcess(t *testing.T) {
	rdb := redistest.New(t)
	scripts := redistest.CountScripts(rdb)
	limiter := open(t, rdb, throttle.Limit{Name: "ip", Window: "3/h", Per: "ip"}, throttle.Limit{Name: "user", Window: "3/h", Per: "user"})
	began, allowed := time.Now(), 0
	for i := range 10_000 {
		allowed += drain(t, limiter, 1, "203.0.113.7", fmt.Sprint(i))
	}
	wantCount(t, "allowed", allowed, 3)
	if n, most := scripts.Load(), 4+int64(time.Since(began)/(500*ms)); n > most {
		t.Errorf("%d calls reached Redis, want at most %d", n, most)
	}
}

func TestBadInputNamesTheField(t *testing.T) {
	rdb := redistest.New(t)
	for want, limits := range map[string][]throttle.Limit{
		"at least one limit":           nil,
		`limit "a": rate: "fast"`:      {{Name: "a", Rate: "fast"}},
		"name is missing":              {{Rate: "1/s"}},
		`limit "a": give one of rate`:  {{Name: "a"}},
		`limit "a" is given twice`:     {{Name: "a", Rate: "1/s"}, {Name: "a", Window: "1/s"}},
		"use: the limit is defined by": {{Use: "q/a", Rate: "1/s"}},
		"share: only a limit named by": {{Name: "a", Rate: "1/s", Share: 0.5}},
		"share: 30 is out of range":    {{Use: "q/a", Share: 30}},
	} {
		if _, err := throttle.New(rdb, limits...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	limiter := open(t, rdb, throttle.Limit{Name: "a", Rate: "1/s", Per: "user"})
	for want, err := range map[string]error{
		"one key for each field":  limiter.Wait(t.Context()),
		"cost: 0 is out of range": limiter.Cost(0).Wait(t.Context(), "a"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := limiter.Allow(ended, "a"); !errors.Is(err, context.Canceled) || drain(t, limiter, 1, "a") != 1 {
		t.Errorf("a call with an ended context got %v, or was charged", err)
	}
}
