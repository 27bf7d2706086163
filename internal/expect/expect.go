// Package expect has the checks that end a test when they fail.
package expect

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/proctest"
)

// NoError fails the test if there is an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Value takes a call's two results, and yields the first or fails the test with the second:
//
//	limiter := expect.Value(throttle.New(rdb, limit))(t)
func Value[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		NoError(t, err)
		return value
	}
}

// Eventually waits until the condition holds, for [proctest.Patience] at most.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(proctest.Patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
