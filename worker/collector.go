package worker

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/queue"
)

// scrapePatience is how long a scrape waits for Redis.
const scrapePatience = 2 * time.Second

// A collector reads the queues from Redis at each scrape, so it costs nothing in between.
// Every worker of a queue reports the same values: take their max.
type collector struct {
	client *queue.Client
	queues []string
}

var gauges []*prometheus.Desc

func gauge(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc(name, help, append([]string{"queue"}, labels...), nil)
	gauges = append(gauges, desc)
	return desc
}

var (
	readableGauge = gauge("sluice_queue_readable", "1 if this scrape could read the queue from Redis.")
	jobsGauge     = gauge("sluice_queue_jobs", "Jobs in the queue, by state.", "state")
	ageGauge      = gauge("sluice_queue_backlog_age_seconds", "How long the oldest waiting job has waited.")
	drainGauge    = gauge("sluice_queue_drain_seconds", "Estimated time until the last waiting job starts. Absent if there is no telling.")
	heldGauge     = gauge("sluice_queue_held", "1 for the kind of thing that holds the queue now.", "cause")
	workersGauge  = gauge("sluice_queue_workers", "Live workers that handle the queue.")
	breakersGauge = gauge("sluice_breakers_open", "Open breakers: the queue's, and those of its keys up to 100.", "scope")
	sizeGauge     = gauge("sluice_limit_size", "The count or the number of slots in force. For a limit per field, that of one value.", "limit", "kind")
	rateGauge     = gauge("sluice_limit_per_second", "What a limit on the whole queue allows per second.", "limit", "kind")
	roomGauge     = gauge("sluice_limit_room", "What a limit on the whole queue has left now: permits, quota or free slots.", "limit", "kind")
	slotsGauge    = gauge("sluice_limit_slots_in_use", "Slots taken, over all keys.", "limit", "kind")
	bindingGauge  = gauge("sluice_limit_binding", "1 for the limit that sets the queue's pace.", "limit", "kind")
)

var causes = []queue.Cause{
	queue.ByLimit, queue.BySlowDown, queue.ByBreaker, queue.ByPause, queue.ByStandBy, queue.ByNoWorker, queue.ByWorkers,
}

func (c collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range gauges {
		descs <- desc
	}
}

// Collect does not wait for a call that hangs, since go-redis may ignore a context's deadline.
func (c collector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	overviews := make(chan queue.Overview, len(c.queues))
	go func() {
		defer close(overviews)
		for o, err := range c.client.Overviews(ctx, c.queues) {
			if err == nil {
				overviews <- o
			}
		}
	}()
	read := map[string]bool{}
	for more := true; more; {
		var o queue.Overview
		select {
		case o, more = <-overviews:
		case <-ctx.Done():
			more = false
		}
		if more {
			read[o.Queue] = true
			collectQueue(metrics, o)
		}
	}
	for _, name := range c.queues {
		metrics <- prometheus.MustNewConstMetric(readableGauge, prometheus.GaugeValue, oneIf(read[name]), name)
	}
}

func collectQueue(metrics chan<- prometheus.Metric, o queue.Overview) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{o.Queue}, labels...)...)
	}
	for state, n := range map[queue.State]int{
		queue.Waiting: o.Counts.Waiting, queue.Scheduled: o.Counts.Scheduled, queue.Retrying: o.Counts.Retrying,
		queue.Active: o.Counts.Active, queue.Archived: o.Counts.Archived, queue.Completed: o.Counts.Completed,
	} {
		set(jobsGauge, float64(n), string(state))
	}
	set(ageGauge, o.BacklogSeconds)
	set(workersGauge, float64(o.Workers))
	if !o.EmptyAt.IsZero() || o.Counts.Waiting == 0 {
		set(drainGauge, max(o.EmptyAt.Sub(o.Time), 0).Seconds())
	}
	for _, cause := range causes {
		set(heldGauge, oneIf(o.Cause == cause), string(cause))
	}
	open := map[bool]float64{}
	for _, b := range o.Breakers {
		open[b.Queue] += oneIf(b.State == "open")
	}
	set(breakersGauge, open[true], "queue")
	set(breakersGauge, open[false], "key")
	for _, l := range o.Limits {
		set(bindingGauge, oneIf(l.Binding), l.Name, l.Kind)
		if l.Kind != "switch" {
			set(sizeGauge, float64(l.Size), l.Name, l.Kind)
		}
		if l.Kind == "slots" {
			set(slotsGauge, float64(l.InUse), l.Name, l.Kind)
		}
		if l.Room != nil {
			set(roomGauge, float64(*l.Room), l.Name, l.Kind)
		}
		if l.Room != nil && l.PeriodSeconds > 0 {
			set(rateGauge, l.PerSecond*l.Pace, l.Name, l.Kind)
		}
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
