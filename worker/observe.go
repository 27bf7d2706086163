package worker

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"

	"github.com/sluice/sluice/internal/store"
)

// noteStart counts a start, here and for the next step to tell Redis.
func (r *run) noteStart() {
	r.pool.metrics.started()
	r.pool.starts.Add(1)
	r.pool.startedCost.Add(int64(r.Cost))
	r.pool.metrics.waited(r.HeldBy).Observe(max(r.First.Sub(r.Placed()), 0).Seconds())
}

// takeTally returns the starts that no step has told Redis of.
func (p *pool) takeTally() store.Tally {
	return store.Tally{Starts: p.starts.Swap(0), Cost: p.startedCost.Swap(0)}
}

// traced continues the producer's trace, if the job's headers carry one that
// OpenTelemetry's global propagator knows.
func (r *run) traced(ctx context.Context) context.Context {
	if len(r.Task.Headers) == 0 {
		return ctx
	}
	return otel.GetTextMapPropagator().Extract(ctx, propagation.MapCarrier(r.Task.Headers))
}
