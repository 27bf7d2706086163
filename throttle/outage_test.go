//go:build unix

package throttle_test

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/throttle"
)

func TestDecisionsComeWhileRedisIsAway(t *testing.T) {
	for name, test := range map[string]struct {
		outage  throttle.Outage
		allowed int
		err     error
	}{
		"refuse": {err: throttle.ErrUnavailable},
		"local":  {outage: throttle.Local(0.25), allowed: 25},
		"allow":  {outage: throttle.AllowAll(), allowed: 1000},
	} {
		for fault, frozen := range map[string]bool{"frozen": true, "killed": false} {
			t.Run(name+"/"+fault, func(t *testing.T) {
				t.Parallel()
				server := redistest.Real(t)
				rdb := server.Client()
				limiter := expect.Value(throttle.Config{Outage: test.outage}.New(rdb, throttle.Limit{Name: "test", Window: "100/h"}))(t)
				expect.Eventually(t, "a connection is warm", func() bool {
					_, err := limiter.Peek(t.Context())
					return err == nil
				})
				if frozen {
					server.Signal(syscall.SIGSTOP)
				} else {
					server.Kill()
				}

				allowed, waited := 0, 0
				for range 1000 {
					began := time.Now()
					d, err := limiter.Allow(t.Context())
					if !errors.Is(err, test.err) || !d.Degraded || (err != nil && !strings.Contains(err.Error(), server.Addr)) {
						t.Fatalf("got %+v, %v", d, err)
					}
					if d.Allowed {
						allowed++
					}
					if took := time.Since(began); took > 2500*ms { // go-redis alone takes longer
						t.Fatalf("a decision took %s", took)
					} else if took > 250*ms {
						waited++
					}
				}
				wantCount(t, "allowed", allowed, test.allowed)
				if waited > 10 {
					t.Errorf("%d calls waited for Redis", waited)
				}

				if frozen {
					server.Signal(syscall.SIGCONT)
				} else {
					server.Restart()
				}
				expect.Eventually(t, "Redis decides again", func() bool {
					d, err := limiter.Allow(t.Context())
					return err == nil && !d.Degraded
				})
			})
		}
	}
}

func TestAContextEndsTheWaitForRedis(t *testing.T) {
	server := redistest.Real(t)
	limiter := open(t, server.Client(), throttle.Limit{Name: "test", Rate: "1/s"})
	drain(t, limiter, 1)
	server.Signal(syscall.SIGSTOP)
	ctx, cancel := context.WithTimeout(t.Context(), 20*ms)
	defer cancel()
	began := time.Now()
	if _, err := limiter.Peek(ctx); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) > 2500*ms {
		t.Errorf("got %v after %s", err, time.Since(began))
	}
}
