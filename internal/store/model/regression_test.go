package model

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hibiken/asynq"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/store"
)

func TestKeyCountsGoWithJobsThatAnInspectorDeleted(t *testing.T) {
	b := newBench(t)
	b.publish(config{key: "tenant", keyCapacity: 3})
	b.offer(task("job", "a", "1"))
	b.must(asynq.NewInspectorFromRedisClient(b.rdb).DeleteTask("q", "job"))
	b.drain()
	if keys := b.raw.Keys(ctx, "sluice:{q}:x*").Val(); len(keys) > 0 {
		t.Errorf("left in Redis: %q", keys)
	}
}

func TestIDThatIsUsedAgainCountsOnlyForItsNewKey(t *testing.T) {
	b := newBench(t)
	b.publish(config{key: "tenant", keyCapacity: 1})
	b.offer(chosen(task("job", "a", "1")))
	b.must(asynq.NewInspectorFromRedisClient(b.rdb).DeleteTask("q", "job"))
	if verdicts := b.offer(chosen(task("job", "b", "1")), task("other", "a", "1")); string(verdicts) != "aa" {
		t.Errorf("got the verdicts %s", verdicts)
	}
}

func TestGrantAheadFollowsTheEndOfAnOverride(t *testing.T) {
	b := newBench(t)
	b.publish(config{rules: []rule{{spec: limit.Spec{Name: "q/l", Window: "1/s"}, count: store.CountJobs}}})
	b.must(limit.Control(b.rdb, "q/l").SetSize(ctx, limit.Override{For: 10 * time.Millisecond}))
	b.offer(task("job", "a", "1"))
	result, err := b.session.Step(ctx, &store.Step{Policy: b.policy, Want: 1, Lease: lease, Now: b.now, Horizon: 30 * time.Millisecond})
	if b.must(err); len(result.Claims) != 1 || result.Claims[0].First.Sub(b.now) != 10*time.Millisecond {
		t.Errorf("claimed %v", result.Claims)
	}
}

func TestStrictOrderDoesNotHoldAJobForTheLimitOfALaterOne(t *testing.T) {
	b := newBench(t)
	b.publish(config{key: "tenant", ordered: true, rules: []rule{
		{spec: limit.Spec{Name: "q/phone", Window: "5/h"}, per: []string{"phone"}, count: store.CountJobs},
	}})
	b.must(limit.Control(b.rdb, "q/phone").Hold(ctx, time.Hour, "2"))
	b.offer(task("first", "a", "1"), task("second", "a", "2"))
	claims := b.step(2).Claims
	b.step(0, &store.Outcome{Claim: &claims[0], Next: store.Waiting, Run: store.Failed})
	if order := b.drain(); !slices.Equal(order, []string{"first", "second"}) || b.started["first"] > 0 {
		t.Errorf("started %q at %v", order, b.started)
	}
}

func TestCancelledJobStopsHoldingOthersUp(t *testing.T) {
	window := rule{spec: limit.Spec{Name: "q/phone", Window: "3/h"}, per: []string{"phone"}, count: store.CountCost}
	for name, test := range map[string]struct {
		ordered bool
		phone   string
	}{"by its cost": {false, "1"}, "in strict order": {true, "2"}} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.publish(config{key: "tenant", ordered: test.ordered, rules: []rule{window}})
			blocked := task("blocked", "a", "1")
			blocked.Task.Headers = map[string]string{store.CostHeader: "3"}
			b.offer(task("first", "a", "1"), blocked, task("last", "a", test.phone))
			b.step(8, &store.Outcome{Claim: &b.step(1).Claims[0], Next: store.Completed})
			_, err := b.Cancel(ctx, "blocked")
			b.must(err)
			if order := b.drain(); !slices.Equal(order, []string{"last"}) || b.started["last"] > 0 {
				t.Errorf("started %q at %v", order, b.started)
			}
		})
	}
}

func TestABatchOfReleasesFreesNoSlotForALeaseThatHasEnded(t *testing.T) {
	b := newBench(t)
	b.publish(config{key: "tenant", rules: []rule{{spec: limit.Spec{Name: "q/l", Slots: 10}, per: []string{"tenant"}, count: store.CountJobs}}})
	for i := range 40 {
		b.offer(task(strconv.Itoa(i), "a", "1"))
	}
	lapsed := b.step(6).Claims
	b.must(b.advance(lease + time.Second))
	live := b.step(20).Claims

	var outcomes []*store.Outcome
	for _, c := range slices.Concat(lapsed, live[:3]) {
		outcomes = append(outcomes, &store.Outcome{Claim: &c, Next: store.Completed})
	}
	if next := b.step(20, outcomes...).Claims; len(live) != 10 || len(next) != 3 {
		t.Errorf("%d jobs took ten free slots, and %d took the three that they released", len(live), len(next))
	}
}

func TestABatchOfOutcomesLeavesTheOtherActiveJobsInOrder(t *testing.T) {
	b := newBench(t)
	b.publish(config{})
	var claims []store.Claim
	for i := range 500 {
		if b.offer(task(strconv.Itoa(i), "a", "1")); i%100 == 99 {
			claims = append(claims, b.step(100).Claims...)
		}
	}
	var outcomes []*store.Outcome
	var staying []string
	for i, c := range claims {
		if i%9 == 1 {
			outcomes = append(outcomes, &store.Outcome{Claim: &c, Next: store.Completed})
		} else {
			staying = slices.Insert(staying, 0, c.Task.Id)
		}
	}
	b.step(0, outcomes...)
	if active := b.raw.LRange(ctx, "asynq:{q}:active", 0, -1).Val(); len(claims) != 500 || !slices.Equal(active, staying) {
		t.Errorf("%d claims; active: %q, want %q", len(claims), active, staying)
	}
}

func TestAStepArchivesOnlySoManyBytes(t *testing.T) {
	b := newBench(t)
	b.publish(config{})
	for i := range 10 {
		large := task(strconv.Itoa(i), strings.Repeat("a", 600_000), "1")
		store.SetDeadline(large.Task, b.now.Add(time.Second))
		b.offer(large)
	}
	b.must(b.advance(time.Minute))
	b.step(8)
	if n := b.raw.ZCard(ctx, "asynq:{q}:archived").Val(); n != 2 {
		t.Errorf("one step archived %d jobs of 600 kB", n)
	}
}

func TestTendingCountsTheLiveWorkers(t *testing.T) {
	b := newBench(t)
	b.publish(config{})
	var counts []int
	for _, worker := range []string{"a", "b", "c", "c"} {
		tended, err := b.Tender(worker, config{}.propose(b.Queue)).Tend(ctx, 3*time.Second)
		b.must(err)
		counts = append(counts, tended.Workers)
		b.must(b.advance(2 * time.Second))
	}
	if !slices.Equal(counts, []int{1, 2, 2, 1}) {
		t.Errorf("counted %v", counts)
	}
}

func TestAJobOnItsLastAttemptIsNotClaimedAhead(t *testing.T) {
	b := newBench(t)
	b.publish(config{})
	for i := range 10 {
		e := task(strconv.Itoa(i), "a", "1")
		e.Task.QueueRetry, e.Task.Retry = false, 1
		if i == 1 || i == 5 {
			e.Task.Retry = 0
		}
		b.offer(e)
	}
	result, err := b.session.Step(ctx, &store.Step{Policy: b.policy, Want: 10, Ahead: 8, Lease: lease, Now: b.now})
	if b.must(err); len(result.Claims) != 5 || !result.Cautious {
		t.Errorf("claimed %d jobs with two free handlers, cautious: %t", len(result.Claims), result.Cautious)
	}
	if rest := b.step(10).Claims; len(rest) != 5 || rest[0].Task.Id != "5" {
		t.Errorf("then claimed %v", rest)
	}
}

func TestManyJobsGoBackToTheirPlacesInAnyOrder(t *testing.T) {
	b := newBench(t)
	b.publish(config{})
	var ids []string
	var outcomes []*store.Outcome
	for i := range 700 {
		ids = append(ids, strconv.Itoa(i))
		b.offer(task(ids[i], "a", "1"))
	}
	for range 6 {
		for _, c := range b.step(100).Claims {
			outcomes = append(outcomes, &store.Outcome{Claim: &c, Next: store.Waiting, Run: store.NotStarted})
		}
	}
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(outcomes), reflect.Swapper(outcomes))
	for some := range slices.Chunk(outcomes, 100) {
		b.step(0, some...)
	}
	if order := b.drain(); len(outcomes) != 600 || !slices.Equal(order, ids) {
		t.Errorf("%d went back, and the order is %q", len(outcomes), order)
	}
}
