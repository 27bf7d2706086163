package throttle_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/throttle"
)

func TestFiveFailuresInARowLockForHalfAnHour(t *testing.T) {
	rdb, clock := redistest.Frozen(t)
	errDatabase := errors.New("the database is down")
	try := func(account string, times int, ok bool, fault error) (checked int, err error) {
		lockout := expect.Value(patient.NewLockout(rdb, throttle.LockoutRule{Name: "login"}))(t)
		for range times {
			_, err = lockout.Try(t.Context(), account, func() (bool, error) { checked++; return ok, fault })
		}
		return checked, err
	}
	for i, step := range []struct {
		after          time.Duration
		account        string
		times, checked int
		ok             bool
		fault          error
		locked         time.Duration
	}{
		{account: "ann", times: 4, checked: 4},
		{account: "ann", times: 7, checked: 7, ok: true},
		{account: "ann", times: 7, checked: 7, fault: errDatabase},
		{account: "ann", times: 3, checked: 3},
		{after: 10 * time.Minute, account: "ann", times: 4, checked: 2, locked: 30 * time.Minute},
		{account: "bob", times: 1, checked: 1, ok: true},
		{after: 29 * time.Minute, account: "ann", times: 1, ok: true, locked: time.Minute},
		{after: time.Minute, account: "ann", times: 6, checked: 5, locked: 30 * time.Minute},
	} {
		clock.Advance(step.after)
		checked, err := try(step.account, step.times, step.ok, step.fault)
		var locked time.Duration
		if refused, ok := errors.AsType[*throttle.RefusedError](err); ok {
			locked, err = refused.RetryAfter.Round(time.Minute), nil
		}
		if checked != step.checked || locked != step.locked || !errors.Is(err, step.fault) {
			t.Errorf("step %d: %d checked, locked for %s, %v", i, checked, locked, err)
		}
	}
}

func TestParallelGuessesCannotSlipPast(t *testing.T) {
	lockout := expect.Value(patient.NewLockout(redistest.New(t), throttle.LockoutRule{Name: "login"}))(t)
	var checked atomic.Int64
	var decided, guesses sync.WaitGroup
	decided.Add(100)
	for range 100 {
		guesses.Go(func() {
			if _, err := lockout.Try(t.Context(), "ann", func() (bool, error) {
				checked.Add(1)
				decided.Done()
				decided.Wait() // no guess fails before all have begun
				return false, nil
			}); err != nil {
				decided.Done()
			}
		})
	}
	guesses.Wait()
	wantCount(t, "guesses checked", int(checked.Load()), 5)
	expect.NoError(t, lockout.Unlock(t.Context(), "ann"))
	wantCount(t, "tries after unlocking", expect.Value(lockout.Peek(t.Context(), "ann"))(t).Remaining, 5)
}
