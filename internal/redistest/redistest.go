// Package redistest gives each test a Redis of its own.
//
// Two environment variables steer it. SLUICE_TEST_REDIS_SERVER names the binary
// to run in place of redis-server, such as valkey-server. With
// SLUICE_TEST_REQUIRE_REDIS=1, a missing binary fails a test that would
// otherwise be skipped or run on embedded Redis.
package redistest

import (
	"cmp"
	"os"
	"os/exec"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/embedded"
	"github.com/sluice/sluice/internal/expect"
)

// New returns a client of an empty Redis that lasts as long as the test: a
// real server if one is installed, else an embedded one.
func New(t testing.TB) *redis.Client {
	t.Helper()
	if binary(t) != "" {
		return Real(t).Client()
	}
	return Embedded(t)
}

// Embedded is like [New], but never runs a real server.
func Embedded(t testing.TB) *redis.Client {
	t.Helper()
	server := expect.Value(embedded.Start())(t)
	t.Cleanup(server.Close)
	return client(t, server.Addr())
}

// Conform runs each test on a real Redis and on an embedded one.
func Conform(t *testing.T, tests map[string]func(*testing.T, *redis.Client)) {
	for name, test := range tests {
		t.Run(name+"/real", func(t *testing.T) {
			t.Parallel()
			test(t, Real(t).Client())
		})
		t.Run(name+"/embedded", func(t *testing.T) {
			t.Parallel()
			test(t, Embedded(t))
		})
	}
}

// URL returns the redis:// URL of the server that rdb talks to.
func URL(rdb *redis.Client) string { return "redis://" + rdb.Options().Addr }

// binary returns the server's path, or "" if there is none and none is required.
func binary(t testing.TB) string {
	t.Helper()
	named := os.Getenv("SLUICE_TEST_REDIS_SERVER")
	path, err := exec.LookPath(cmp.Or(named, "redis-server"))
	if err != nil && (named != "" || os.Getenv("SLUICE_TEST_REQUIRE_REDIS") == "1") {
		t.Fatalf("this run requires a real Redis: %v", err)
	}
	return path
}

func client(t testing.TB, addr string) *redis.Client {
	rdb := redis.NewClient(&redis.Options{Addr: addr})
	t.Cleanup(func() { _ = rdb.Close() }) // the test may have closed it already
	return rdb
}
