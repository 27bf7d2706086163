package rig

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// startRedis starts a new server for each trial, since a flushed one would keep the
// last trial's fragmented heap.
func (t *Trial) startRedis() {
	dir := t.TempDir()
	for range 5 { // another process may take the port first
		if t.tryRedis(dir) {
			t.Redis = t.Client()
			return
		}
	}
	log, _ := os.ReadFile(filepath.Join(dir, "log"))
	t.Failf("redis-server exits at start:\n%s", log)
}

func (t *Trial) tryRedis(dir string) bool {
	l := t.Listen()
	t.Addr = l.Addr().String()
	l.Close()
	host, port, _ := net.SplitHostPort(t.Addr)
	cmd := t.command("redis-server", "--bind", host, "--port", port, "--dir", dir,
		"--pidfile", "pid", "--logfile", "log", "--save", "", "--appendonly", "no")
	if err := cmd.Start(); err != nil {
		t.Failf("install redis-server: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it ends by being killed
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // fails only if it has exited
		<-exited
	})
	for {
		// The server writes this file once it holds the port.
		if _, err := os.Stat(filepath.Join(dir, "pid")); err == nil {
			return true
		}
		select {
		case <-exited:
			return false
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// Listen listens on a free loopback port until the trial ends.
func (t *Trial) Listen() net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	t.Check(err)
	t.Cleanup(func() { l.Close() })
	return l
}

// Client returns a new client of the trial's Redis, with default options.
func (t *Trial) Client() *redis.Client { return t.clientAt(t.Addr) }

func (t *Trial) clientAt(addr string) *redis.Client {
	rdb := redis.NewClient(&redis.Options{Addr: addr})
	t.Cleanup(func() { rdb.Close() })
	return rdb
}

// Info returns a number from Redis's INFO, such as Info("Stats", "total_commands_processed").
func (t *Trial) Info(section, field string) float64 {
	info := t.Redis.InfoMap(t.Ctx, section)
	t.Check(info.Err())
	n, err := strconv.ParseFloat(info.Item(section, field), 64)
	if err != nil {
		t.Check(fmt.Errorf("INFO %s %s: %w", section, field, err))
	}
	return n
}

// RedisCPU returns the processor time that Redis has used.
func (t *Trial) RedisCPU() time.Duration {
	return time.Duration((t.Info("CPU", "used_cpu_sys") + t.Info("CPU", "used_cpu_user")) * float64(time.Second))
}

// LongestCall runs f, and returns the longest command in Redis's SLOWLOG meanwhile.
// It cannot tell times under a quarter of a millisecond apart.
func (t *Trial) LongestCall(f func()) time.Duration {
	longest := 250 * time.Microsecond
	// Emptying a long log is slow itself, so it is done while nothing is logged.
	t.Check(t.Redis.ConfigSet(t.Ctx, "slowlog-log-slower-than", "-1").Err())
	t.Check(t.Redis.Do(t.Ctx, "SLOWLOG", "RESET").Err())
	t.Check(t.Redis.Do(t.Ctx, "CONFIG", "SET", "slowlog-log-slower-than", longest.Microseconds()).Err())
	t.Check(t.Redis.ConfigSet(t.Ctx, "slowlog-max-len", "1000000").Err())
	f()
	t.Check(t.Redis.ConfigSet(t.Ctx, "slowlog-log-slower-than", "-1").Err())
	entries, err := t.Redis.SlowLogGet(t.Ctx, -1).Result()
	t.Check(err)
	for _, entry := range entries {
		longest = max(longest, entry.Duration)
	}
	return longest
}

// Ping returns the median round trip to the Redis at addr.
func (t *Trial) Ping(addr string) time.Duration {
	rdb := t.clientAt(addr)
	trips := make([]time.Duration, 51)
	for i := range trips {
		began := Now()
		t.Check(rdb.Ping(t.Ctx).Err())
		trips[i] = Now() - began
	}
	return Quantile(trips, 0.5)
}
