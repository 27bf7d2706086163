// Package demo is what "worker demo" runs: four queues, producers that keep them
// busy, and a stand-in for the providers that they call.
package demo

import (
	"time"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/worker"
)

// The queues.
const (
	sms      = "sms"
	email    = "email"
	exports  = "exports"
	webhooks = "webhooks"
)

// Config returns the queues, which post their jobs to a [Provider] at the given URL.
// Their rates are low, because embedded Redis is slow.
func Config(providerURL string) config.Config {
	retry := worker.Retry{Max: new(3), Base: 2 * time.Second, Cap: 20 * time.Second}
	queues := []worker.Queue{
		{Name: sms, Key: "tenant", Concurrency: 20, Retry: retry, Limits: []worker.Limit{
			{Name: "account", Rate: "20/s"},
			{Name: "tenant", Rate: "8/s", Burst: 8, Per: []string{"tenant"}},
			{Name: "daily", Quota: "250000/day"},
		}},
		{Name: email, Concurrency: 10, Retry: retry, Limits: []worker.Limit{
			{Name: "relay", Rate: "6/s"},
		}},
		{Name: exports, Key: "user", Concurrency: 10, Retry: retry, Limits: []worker.Limit{
			{Name: "user", Slots: 2, Per: []string{"user"}},
			{Name: "database", Slots: 6},
		}},
		{Name: webhooks, Key: "shop", Concurrency: 10, Retry: retry, Breaker: worker.Breaker{Failures: 3}, Limits: []worker.Limit{
			{Name: "egress", Rate: "5/s"},
		}},
	}
	handlers := map[string]config.Handler{}
	for _, q := range queues {
		handlers[q.Name] = config.Handler{HTTP: config.HTTP{URL: providerURL + "/" + q.Name}}
	}
	return config.Config{Worker: worker.Config{Grace: time.Second, Queues: queues}, Handlers: handlers}
}
