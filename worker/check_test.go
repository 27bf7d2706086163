package worker_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/worker"
)

func withLimits(limits ...worker.Limit) worker.Config {
	return worker.Config{
		Limits: []worker.Limit{{Name: "shared", Rate: "10/s"}},
		Queues: []worker.Queue{{Name: "q", Limits: limits}},
	}
}

func TestAConfigThatCannotWorkIsRefusedWithTheReason(t *testing.T) {
	withQueues := func(queues ...worker.Queue) worker.Config { return worker.Config{Queues: queues} }
	for want, config := range map[string]worker.Config{
		"queues: there are none":         {},
		"lease: 10ns":                    {Lease: 10},
		"queues[0]: name is missing":     withQueues(worker.Queue{}),
		`name "q" is used twice`:         withQueues(worker.Queue{Name: "q"}, worker.Queue{Name: "q"}),
		"concurrency: -1":                withQueues(worker.Queue{Name: "q", Concurrency: -1}),
		"key_capacity: the queue has no": withQueues(worker.Queue{Name: "q", KeyCapacity: 2}),
		`key: "user."`:                   withQueues(worker.Queue{Name: "q", Key: "user."}),
		"retry.max: -1":                  withQueues(worker.Queue{Name: "q", Retry: worker.Retry{Max: new(-1)}}),
		`rate: "fast" is not a rate`:     withLimits(worker.Limit{Rate: "fast"}),
		`"0/s" would never allow`:        withLimits(worker.Limit{Rate: "0/s"}),
		`limit "a": name: it is used`:    withLimits(worker.Limit{Name: "a", Slots: 1}, worker.Limit{Name: "a", Rate: "1/s"}),
		"rate and slots cannot share":    withLimits(worker.Limit{Rate: "1/s", Slots: 1}),
		`use "q/nothing": this config`:   withLimits(worker.Limit{Use: "q/nothing"}),
		"the limit's owner sets its":     withLimits(worker.Limit{Use: "shared", Rate: "1/s"}),
		"share: 1.5 is out":              withLimits(worker.Limit{Use: "shared", Share: 1.5}),
		`are both named "shared"`:        withLimits(worker.Limit{Name: "shared", Rate: "1/s"}, worker.Limit{Use: "shared"}),
		"never opens":                    withLimits(worker.Limit{Hours: "08:00-08:00"}),
		"tiers: they list values of per": withLimits(worker.Limit{Slots: 1, Tiers: []worker.Tier{{Size: 2, Keys: []string{"a"}}}}),
		"count: failures are counted by": withLimits(worker.Limit{Slots: 1, Count: "failures"}),
		`"acme" would match no job`:      withLimits(worker.Limit{Slots: 1, Per: []string{"tenant", "user"}, Tiers: []worker.Tier{{Size: 2, Keys: []string{"acme"}}}}),
		"are never open at once":         withLimits(worker.Limit{Name: "am", Hours: "08:00-12:00"}, worker.Limit{Name: "pm", Hours: "12:00-22:00", Zone: "UTC"}),
	} {
		if err := config.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestHoursMayDifferIfEachJobFindsThemOpen(t *testing.T) {
	morning := worker.Limit{Name: "am", Hours: "08:00-12:00", Types: []string{"ad"}}
	for _, other := range []worker.Limit{
		{Hours: "22:00-08:01"},
		{Hours: "12:00-22:00", Types: []string{"report"}},
		{Hours: "16:00-22:00", Zone: "Asia/Shanghai"},
	} {
		if err := withLimits(morning, other).Check(); err != nil {
			t.Error(err)
		}
	}
}

func TestDescribeSaysWhatEachLimitAllows(t *testing.T) {
	got, err := withLimits(
		worker.Limit{Window: "5/h", Per: []string{"sign", "phone"}},
		worker.Limit{Use: "shared", Share: 0.3},
	).Describe()
	want := []worker.Allowance{
		{Limit: "shared", Text: "10 per second, evenly spaced"},
		{Queue: "q", Limit: "window-h-sign-phone", Text: "5 in any hour, for each sign and phone"},
		{Queue: "q", Limit: "shared", Text: "10 per second, evenly spaced"},
		{Queue: "q", Limit: "share of shared", Text: "30% of 10 per second, evenly spaced"},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestQueuesCannotShareALimitOnCluster(t *testing.T) {
	cluster := redis.NewClusterClient(&redis.ClusterOptions{})
	defer cluster.Close()
	if _, err := worker.New(cluster, withLimits(worker.Limit{Use: "shared"})); err == nil || !strings.Contains(err.Error(), "put the jobs in one queue") {
		t.Errorf("New: %v", err)
	}
}
