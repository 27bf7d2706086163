package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice/sluice/queue"
)

const (
	flakyShop = "kettle.example"
	// keptFailures is how long jobs stay in the archive.
	keptFailures = 5 * time.Minute
)

// A producer adds a batch each round, unless its queue has enough. So the demo's memory
// is bounded, whatever is paused.
type producer struct {
	queue  string
	enough int
	batch  func(round int) []queue.Request
}

var producers = []producer{
	{sms, 1200, campaign},
	{email, 40, func(int) []queue.Request {
		return batch(10+rand.N(30), "receipt", func() payload {
			return payload{To: fmt.Sprintf("customer%d@example.com", rand.N(9000)), Order: order()}
		})
	}},
	{exports, 25, func(int) []queue.Request {
		return batch(12, "export", func() payload {
			return payload{User: pick("ada", "ada", "ada", "ada", "brian", "brian", "chen", "dara"), Report: pick("orders", "refunds", "stock")}
		}, queue.Retention(2*time.Minute))
	}},
	{webhooks, 100, func(int) []queue.Request {
		return batch(8+rand.N(8), "order.paid", func() payload {
			return payload{Shop: pick(flakyShop, "loom.example", "orchard.example"), Order: order()}
		})
	}},
}

// Load keeps the queues busy until ctx ends. It calls ready once each has jobs.
func Load(ctx context.Context, jobs *queue.Client, ready func()) error {
	for !running(ctx, jobs) && ctx.Err() == nil {
		sleep(ctx, 50*time.Millisecond)
	}
	for round := 0; ctx.Err() == nil; round++ {
		for _, p := range producers {
			if err := p.produce(ctx, jobs, round); err != nil && ctx.Err() == nil {
				return fmt.Errorf("feed the demo's queue %s: %w", p.queue, err)
			}
		}
		if round == 0 && ctx.Err() == nil {
			ready()
		}
		sleep(ctx, 4*time.Second)
	}
	return nil
}

// running reports whether a worker has the queues, and so has published their limits.
func running(ctx context.Context, jobs *queue.Client) bool {
	workers, err := jobs.Workers(ctx)
	return err == nil && len(workers) > 0
}

func (p producer) produce(ctx context.Context, jobs *queue.Client, round int) error {
	o, err := jobs.Overview(ctx, p.queue)
	if err != nil {
		return err
	}
	if round%15 == 14 {
		old := queue.Bulk{Filter: queue.Filter{Before: time.Now().Add(-keptFailures)}}
		if _, err := jobs.DeleteAll(ctx, p.queue, old); err != nil {
			return err
		}
	}
	if o.Counts.Waiting+o.Counts.Retrying < p.enough {
		_, err = jobs.EnqueueAll(ctx, p.queue, slices.Values(p.batch(round)))
	}
	return err
}

var tenants = []struct {
	name, campaign, text string
	size                 int
}{
	{"acme", "spring-sale", "Everything is 20% off until Sunday.", 620},
	{"globex", "renewals", "Your plan renews next week.", 480},
	{"initech", "survey", "How did we do? Reply with 1 to 5.", 370},
	{"umbrella", "reminders", "Your appointment is tomorrow at 9:30.", 300},
	{"hooli", "launch", "The new app is out.", 250},
}

// campaign is one tenant's, or at first everyone's. A few of its numbers are bad.
func campaign(round int) (requests []queue.Request) {
	senders := tenants
	if round > 0 {
		senders = tenants[rand.N(len(tenants)):][:1]
	}
	for _, t := range senders {
		requests = append(requests, batch(t.size, "send", func() payload {
			phone := fmt.Sprintf("+447700900%03d", rand.N(1000)) // reserved for fiction
			if rand.N(150) == 0 {
				phone = "0" + phone[3:]
			}
			return payload{Tenant: t.name, Phone: phone, Text: t.text}
		}, queue.Tags(t.campaign))...)
	}
	return requests
}

func batch(n int, jobType string, next func() payload, options ...queue.Option) []queue.Request {
	requests := make([]queue.Request, n)
	for i := range requests {
		requests[i] = queue.Kind[payload]{Type: jobType}.Request(next(), options...)
	}
	return requests
}

func pick(choices ...string) string { return choices[rand.N(len(choices))] }

func order() int { return 100000 + rand.N(900000) }
