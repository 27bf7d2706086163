package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// patience bounds a trial, so that a hung one cannot hold up the rest.
const patience, quickPatience = 5 * time.Minute, time.Minute

// A Trial is one run of a [Measure], on an empty Redis of its own. As with [testing.T],
// its methods belong to the goroutine that runs it, and a failure ends that goroutine.
type Trial struct {
	// Ctx ends with the trial.
	Ctx context.Context
	// Addr is the host:port of Redis, and Redis a client of it.
	Addr  string
	Redis *redis.Client
	// Quick asks for a size that shows only that the case works: about a second.
	Quick bool
	// Series keeps instants for a plot.
	Series []time.Duration

	profile  string // path prefix of CPU profiles, if any
	children int
	figures  map[Metric]float64
	recorded []Metric // in order
	cleanups []func()
	err      error
}

// Size returns full, or quick in a quick run.
func Size[T any](t *Trial, full, quick T) T {
	if t.Quick {
		return quick
	}
	return full
}

// Record notes a figure.
func (t *Trial) Record(m Metric, value float64) {
	if _, again := t.figures[m]; !again {
		t.recorded = append(t.recorded, m)
	}
	t.figures[m] = value
}

// Check fails the trial if err is not nil.
func (t *Trial) Check(err error) {
	if err == nil {
		return
	}
	if !errors.Is(t.err, err) {
		t.err = errors.Join(t.err, err)
	}
	runtime.Goexit()
}

// Failf fails the trial.
func (t *Trial) Failf(format string, args ...any) { t.Check(fmt.Errorf(format, args...)) }

// Cleanup calls f when the trial ends, last added first.
func (t *Trial) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

// TempDir returns a new directory, which is removed when the trial ends.
func (t *Trial) TempDir() string {
	dir, err := os.MkdirTemp("", "sluice-bench")
	t.Check(err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// Sleep lets time pass.
func (t *Trial) Sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.Ctx.Done():
		t.Check(t.Ctx.Err())
	}
}

// Await asks until the answer is yes.
func (t *Trial) Await(done func() bool) {
	for !done() {
		t.Sleep(20 * time.Millisecond)
	}
}

func runTrial(ctx context.Context, run func(*Trial), quick bool, profile string) *Trial {
	t := &Trial{Quick: quick, profile: profile, figures: map[Metric]float64{}}
	ctx, cancel := context.WithTimeout(ctx, Size(t, patience, quickPatience))
	defer cancel()
	t.Ctx = ctx
	apart(func() {
		t.startRedis()
		if profile != "" {
			t.startProfile()
		}
		runtime.GC() // the last trial's garbage is not this one's cost
		run(t)
	})
	for _, cleanup := range slices.Backward(t.cleanups) {
		apart(cleanup)
	}
	return t
}

// apart calls f on a goroutine that [Trial.Check] may end.
func apart(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

func (t *Trial) startProfile() {
	stop, err := profileTo(t.profile + ".prof")
	t.Check(err)
	t.Cleanup(func() {
		stop()
		stats, err := t.Redis.Info(t.Ctx, "commandstats").Bytes()
		t.Check(err)
		t.Check(os.WriteFile(t.profile+".redis.txt", stats, 0o644))
	})
}

func profileTo(path string) (stop func(), err error) {
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return func() { pprof.StopCPUProfile(); f.Close() }, pprof.StartCPUProfile(f)
}
