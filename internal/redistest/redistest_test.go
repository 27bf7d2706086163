package redistest_test

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/redistest"
)

func TestNewFallsBackToEmbeddedRedis(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("SLUICE_TEST_REDIS_SERVER", "")
	t.Setenv("SLUICE_TEST_REQUIRE_REDIS", "")
	expect.NoError(t, redistest.New(t).Ping(t.Context()).Err())
}

func TestRestartKeepsDataOnlyWithPersistence(t *testing.T) {
	for appendonly, want := range map[string]int64{"no": 0, "yes": 1} {
		server := redistest.Real(t, "--appendonly", appendonly)
		rdb := server.Client()
		expect.NoError(t, rdb.Set(t.Context(), "key", 1, 0).Err())
		server.Restart()
		if got, err := rdb.Exists(t.Context(), "key").Result(); err != nil || got != want {
			t.Errorf("appendonly %s: EXISTS = %d, %v; want %d", appendonly, got, err, want)
		}
	}
}

func TestFrozenClockMovesTimeAndTTLs(t *testing.T) {
	rdb, clock := redistest.Frozen(t)
	ctx := t.Context()
	rdb.Set(ctx, "key", 1, time.Minute)

	clock.Advance(59*time.Second + time.Microsecond)
	if got := rdb.Time(ctx).Val(); !got.Equal(clock.Now()) {
		t.Errorf("TIME = %v, want %v", got, clock.Now())
	}
	if rdb.Exists(ctx, "key").Val() != 1 {
		t.Error("the key expired early")
	}
	clock.Set(clock.Now().Add(time.Second))
	if rdb.Exists(ctx, "key").Val() != 0 {
		t.Error("the key outlived its TTL")
	}
}
