package limit_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/redistest"
)

func listed(t *testing.T, list func(context.Context, uint64) ([]limit.Entry, uint64, error)) map[string]limit.Entry {
	t.Helper()
	all := map[string]limit.Entry{}
	for cursor := uint64(0); ; {
		page, next, err := list(t.Context(), cursor)
		expect.NoError(t, err)
		for _, entry := range page {
			all[strings.Join(entry.Key, "|")] = entry
		}
		if cursor = next; cursor == 0 {
			return all
		}
	}
}

func TestOverridesAndHoldsExpireAndLeaveNothing(t *testing.T) {
	rdb, clock := redistest.Frozen(t)
	ctx, controls, began := t.Context(), limit.Control(rdb, "sms/phone"), clock.Now()
	long := strings.Repeat("x", 300)
	expect.NoError(t, controls.SetSize(ctx,
		limit.Override{Key: []string{"a b", "c"}, Size: 300_000_000, For: time.Minute},
		limit.Override{Key: []string{"later"}, Size: 1, For: time.Hour},
		limit.Override{Key: []string{long}, Size: 5}))
	expect.NoError(t, controls.Hold(ctx, time.Minute))
	expect.NoError(t, controls.Hold(ctx, time.Second))

	sizes, holds := listed(t, controls.Sizes), listed(t, controls.Holds)
	if e := sizes["a b|c"]; len(sizes) != 3 || e.Size != 300_000_000 || !e.Until.Equal(began.Add(time.Minute)) {
		t.Errorf("overrides: %v", sizes)
	}
	if len(holds) != 1 || !holds[""].Until.Equal(began.Add(time.Minute)) {
		t.Errorf("holds: %v", holds)
	}

	clock.Advance(time.Minute)
	if sizes, holds := listed(t, controls.Sizes), listed(t, controls.Holds); len(sizes) != 2 || len(holds) != 0 {
		t.Errorf("after a minute: %v and %v", sizes, holds)
	}
	expect.NoError(t, controls.ClearSize(ctx, sizes[limit.Value(long)].Key...))
	if n := rdb.HLen(ctx, limit.Key("sms/phone")+":sizes").Val(); n != 1 {
		t.Errorf("%d overrides are stored, want 1", n)
	}
	clock.Advance(time.Hour)
	if keys := rdb.Keys(ctx, "*").Val(); len(keys) > 0 {
		t.Errorf("left behind: %v", keys)
	}
}

func TestChangesWakeTheQueuesThatWait(t *testing.T) {
	rdb := redistest.New(t)
	ctx, controls := t.Context(), limit.Control(rdb, "sms/.key")
	rdb.SAdd(ctx, limit.Key("sms/.key")+":listeners", "timers")
	wakes := rdb.Subscribe(ctx, "timers")
	defer wakes.Close()
	expect.Value(wakes.Receive(ctx))(t)
	for name, change := range map[string]func() error{
		"SetSize":   func() error { return controls.SetSize(ctx, limit.Override{Key: []string{"a"}, Size: 1}) },
		"ClearSize": func() error { return controls.ClearSize(ctx, "a") },
		"ClearHold": func() error { return controls.ClearHold(ctx, "a") },
	} {
		rdb.ZAdd(ctx, "timers", redis.Z{Score: 9e15, Member: "sms/.key a"}, redis.Z{Score: 9e15, Member: "sms/.key b"})
		expect.NoError(t, change())
		expect.Value(wakes.ReceiveTimeout(ctx, 30*time.Second))(t)
		if due := rdb.ZMScore(ctx, "timers", "sms/.key a", "sms/.key b").Val(); due[0] != 0 || due[1] == 0 {
			t.Errorf("after %s the gates are due at %v", name, due)
		}
	}
}

func TestManyOverridesOutliveARestartAndTheMemoryCap(t *testing.T) {
	server := redistest.Real(t)
	rdb := server.Client()
	ctx, controls := t.Context(), limit.Control(rdb, "exports/running")
	overrides := make([]limit.Override, 100_000)
	for i := range overrides {
		overrides[i] = limit.Override{Key: []string{fmt.Sprint("user", i)}, Size: i, For: time.Duration(i%2) * time.Hour}
	}
	expect.NoError(t, controls.SetSize(ctx, overrides...))
	expect.NoError(t, rdb.Save(ctx).Err())
	server.Restart()

	expect.NoError(t, rdb.ConfigSet(ctx, "maxmemory", "1").Err())
	if err := controls.SetSize(ctx, overrides[:2]...); err == nil || !strings.Contains(err.Error(), "OOM") {
		t.Errorf("overrides in bulk at the cap: %v", err)
	}
	expect.NoError(t, controls.SetSize(ctx, limit.Override{Key: []string{"user7"}}))
	expect.NoError(t, controls.ClearSize(ctx, "user8"))
	expect.NoError(t, controls.Hold(ctx, time.Hour, "user9"))
	if sizes := listed(t, controls.Sizes); len(sizes) != 99_999 || sizes["user7"].Size != 0 || sizes["user99999"].Size != 99_999 {
		t.Errorf("%d overrides, with %v and %v", len(sizes), sizes["user7"], sizes["user99999"])
	}
}
