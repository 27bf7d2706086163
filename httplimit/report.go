package httplimit

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/permit"
)

// An outcome is what a rule made of a request.
type outcome int

const (
	allowed outcome = iota
	degraded
	refused
	wouldRefuse
	failed
)

var outcomes = [...]string{"allowed", "allowed_without_redis", "refused", "would_refuse", "failed"}

// A tally counts a rule's outcomes, and samples its refusals.
type tally struct {
	counters [len(outcomes)]prometheus.Counter
	sample   rate.Sometimes
	unlogged atomic.Int64
}

// register lets several limiters share one counter.
func register(registerer prometheus.Registerer, rules []*rule) error {
	requests := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_httplimit_requests_total",
		Help: "Requests by rule and outcome. A refusal counts only for the rule that made it.",
	}, []string{"rule", "outcome"})
	if registerer != nil {
		err := registerer.Register(requests)
		if known, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
			requests, ok = known.ExistingCollector.(*prometheus.CounterVec)
			if !ok {
				return err
			}
		} else if err != nil {
			return err
		}
	}
	for _, r := range rules {
		r.sample.Interval = time.Second
		for i, name := range outcomes {
			r.counters[i] = requests.WithLabelValues(r.name, name)
		}
	}
	return nil
}

func (l *Limiter) record(v *visit, c claim, result permit.Result, err error) {
	if len(c.rules) == 0 || errors.Is(err, context.Canceled) {
		return
	}
	o, rules, binding := allowed, c.rules, c.rules[result.Index]
	switch {
	case err != nil:
		o = failed
	case result.Granted && result.Degraded:
		o = degraded
	case !result.Granted && binding.dryRun:
		o, rules = wouldRefuse, []*rule{binding}
	case !result.Granted:
		o, rules = refused, []*rule{binding}
	}
	for i, r := range rules {
		if i == 0 || r != rules[i-1] {
			r.counters[o].Inc()
		}
	}
	if o == allowed {
		return
	}
	binding.unlogged.Add(1)
	binding.sample.Do(func() { // keys and paths can hold secrets, so neither is logged
		attrs := []any{"rule", binding.name, "outcome", outcomes[o], "client", v.client, "requests", binding.unlogged.Swap(0)}
		if err != nil {
			attrs = append(attrs, "error", err)
		}
		l.config.Logger.WarnContext(v.Context(), "request limit", attrs...)
	})
}
