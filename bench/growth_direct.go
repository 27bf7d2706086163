package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/sluice/sluice/bench/internal/rig"
	"github.com/sluice/sluice/httplimit"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/semaphore"
	"github.com/sluice/sluice/throttle"
)

// patient keeps a busy machine from looking like an outage.
var patient = throttle.Config{Timeout: time.Minute}

func growthCallers(s *stage) {
	one, err := semaphore.New(s.Client(), semaphore.Limit{Name: "one", Slots: 1, Lease: time.Minute})
	s.Check(err)
	lease, err := one.Acquire(s.Ctx)
	s.Check(err)
	served := make(chan error, 1)
	s.each("semaphore: join the line", s.n, func() error {
		go func() {
			served <- rig.Together(s.n, s.n, func(int) error { return one.Run(s.Ctx, func(context.Context, *semaphore.Lease) error { return nil }) })
		}()
		return s.until(func() bool { return s.Redis.ZCard(s.Ctx, limit.Key("one")+":line:").Val() == int64(s.n) })
	})
	s.idle("semaphore: wait", s.n)
	s.each("semaphore: pass the slot down the line", s.n, func() error { return errors.Join(lease.Release(s.Ctx), <-served) })

	many, err := semaphore.New(s.Client(), semaphore.Limit{Name: "many", Slots: s.n, Lease: 3 * time.Second})
	s.Check(err)
	leases := make([]*semaphore.Lease, s.n)
	s.each("semaphore: take a slot each", s.n, func() error {
		return rig.Together(s.n, s.n, func(i int) (err error) { leases[i], err = many.Acquire(s.Ctx); return err })
	})
	s.idle("semaphore: hold it", s.n)
	s.each("semaphore: release it", s.n, func() error { return rig.Together(s.n, s.n, func(i int) error { return leases[i].Release(s.Ctx) }) })

	for name, key := range []func(int) string{func(int) string { return "" }, strconv.Itoa} {
		paced, err := patient.New(s.Client(), throttle.Limit{Name: fmt.Sprint("paced", name), Rate: "20000/s", Per: "key"})
		s.Check(err)
		s.each("Wait at 20,000/s on "+[]string{"one key", "a key each"}[name], s.n, func() error {
			return rig.Together(s.n, s.n, func(i int) error { return paced.Wait(s.Ctx, key(i)) })
		})
	}
}

func growthClients(s *stage) {
	rules := []httplimit.Rule{
		{Limit: throttle.Limit{Name: "ip", Window: "1/h", Per: "ip"}},
		{InFlight: semaphore.Limit{Name: "busy", Slots: 1000, Per: "route"}},
	}
	routes := 1 + s.n/100
	for i := range routes {
		rules = append(rules, httplimit.Rule{Limit: throttle.Limit{Name: fmt.Sprint("r", i), Quota: "1000/day"}, Routes: []string{numbered("GET /r#/{id}", i)}})
	}
	limiter, err := httplimit.New(s.Client(), httplimit.Config{Rules: rules, Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)})
	s.Check(err)
	site := limiter.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for _, status := range []int{http.StatusOK, http.StatusTooManyRequests} {
		s.each(fmt.Sprint("httplimit: answer ", status), s.n, func() error {
			return rig.Together(s.n, 64, func(i int) error {
				w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(s.Ctx, http.MethodGet, numbered("/r#/7", i%routes), nil)
				r.RemoteAddr = fmt.Sprintf("[2001:db8:%x:%x::1]:443", i>>16, i&0xffff)
				if site.ServeHTTP(w, r); w.Code != status {
					return fmt.Errorf("client %d got %d, not %d", i, w.Code, status)
				}
				return nil
			})
		})
	}

	logins, err := patient.NewLockout(s.Client(), throttle.LockoutRule{Name: "login"})
	s.Check(err)
	s.each("Lockout: a failed login", s.n, func() error {
		return rig.Together(s.n, 64, func(i int) error {
			return errOf(logins.Try(s.Ctx, strconv.Itoa(i), func() (bool, error) { return false, nil }))
		})
	})

	window, err := patient.New(s.Client(), throttle.Limit{Name: "all", Window: fmt.Sprintf("%d/h", 20*s.n)})
	s.Check(err)
	s.each("one window for all: Allow a cost of 20", s.n, func() error {
		return rig.Together(s.n, 64, func(int) error { return errOf(window.Cost(20).Allow(s.Ctx)) })
	})
	s.call("one window for all: Peek when full", func(int) error { return errOf(window.Peek(s.Ctx)) })
	s.call("one window for all: Reset", func(int) error { return window.Reset(s.Ctx) })
}

func init() {
	registerGrowth("callers", 50, "goroutines", "All of the goroutines call a semaphore or a limiter at once.", growthCallers)
	registerGrowth("clients", 500, "clients", "Each client makes one call, 64 at a time. The middleware has a rule for each client, one for requests in flight, and a route with its own rule for every 100 clients.", growthClients)
}
