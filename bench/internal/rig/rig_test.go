package rig

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
)

var speed = Metric{Name: "jobs/s"}

// recording returns an entrant that records the next of the values in each round.
func recording(name string, values ...float64) Entrant {
	return Entrant{name, &Measure{Run: func(t *Trial) {
		t.Record(speed, values[0])
		values = values[1:]
	}}}
}

func run(t *testing.T, rounds int, cases ...Case) (report string, err error) {
	t.Helper()
	redistest.Real(t) // skips, or fails in CI, without redis-server
	results, err := Run(t.Context(), cases, Options{Rounds: rounds, Progress: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	results.WriteMarkdown(&text)
	return text.String(), results.Err()
}

func TestTargetsCompareMediansWithTheHardestPeer(t *testing.T) {
	ours := recording("Sluice", 9000, 1000, 6000)
	report, err := run(t, 3, Case{
		Name: "a", Metrics: []Metric{speed},
		Entrants: []Entrant{ours, recording("slow", 1000, 1000, 1000), recording("fast", 4000, 4000, 4000), recording("Sluice too", 9000, 9000, 9000)},
		Targets: []Target{
			{Metric: speed, Against: BestPeer, AtLeast: 2},
			{Metric: speed, Against: BestPeer, AtMost: 7},
			{Metric: speed, Against: "slow", AtLeast: 6},
		},
	}, Case{Name: "shared", Metrics: []Metric{speed}, Entrants: []Entrant{ours}, Targets: []Target{{Metric: speed, AtMost: 5999}}})
	if err != nil {
		t.Errorf("a missed target is no error, but: %v", err)
	}
	for _, want := range []string{
		"| Sluice | 6,000 (1,000–9,000) |",
		"| at least 2 × the best peer | 1.5 × fast | **no** |",
		"| at most 7 × the best peer | 6 × slow | yes |",
		"| at least 6 × slow | 6 × slow | yes |",
		"| shared | Sluice | jobs/s | at most 5,999 | 6,000 | **no** |",
	} {
		if !strings.Contains(report, want) {
			t.Errorf("the report lacks %q:\n%s", want, report)
		}
	}
}

func TestGrowthBeyondItsBoundIsMarked(t *testing.T) {
	report, err := run(t, 1,
		Case{Growth: 3, Entrants: []Entrant{recording("small", 10), recording("large", 30)}},
		Case{Growth: 3, Entrants: []Entrant{recording("small", 10), recording("large", 31)}})
	if err != nil || !strings.Contains(report, "| jobs/s | 10 | 30 | 3 |") || !strings.Contains(report, "| jobs/s | 10 | 31 | **3.1** |") {
		t.Errorf("got %v and\n%s", err, report)
	}
}

func TestAPromiseMustHoldInEveryRound(t *testing.T) {
	report, err := run(t, 3, Case{
		Entrants: []Entrant{recording("Sluice", 100, 101, 100)},
		Targets:  []Target{{Metric: speed, AtMost: 100, Promise: true}},
	})
	if err == nil || !strings.Contains(err.Error(), "is 101") || !strings.Contains(report, "**no**") {
		t.Errorf("got %v and\n%s", err, report)
	}
}

func TestAPeerThatFailsIsNotBeaten(t *testing.T) {
	broken := Entrant{"broken", &Measure{Run: func(t *Trial) { t.Failf("out of order") }}}
	report, err := run(t, 1, Case{
		Entrants: []Entrant{recording("Sluice", 9), recording("slow", 1), broken},
		Targets:  []Target{{Metric: speed, Against: BestPeer, AtLeast: 2}},
	})
	if err == nil || !strings.Contains(err.Error(), "out of order") || !strings.Contains(report, "| not run |") {
		t.Errorf("got %v and\n%s", err, report)
	}
}

func TestDistantDelaysAndKeepsBytes(t *testing.T) {
	redistest.Real(t)
	value := strings.Repeat("0123456789", 100_000)
	trial := runTrial(t.Context(), func(trial *Trial) {
		addr := trial.Distant(time.Millisecond)
		if trip := trial.Ping(addr); trip < time.Millisecond {
			t.Errorf("a round trip takes %v", trip)
		}
		if echo, err := trial.clientAt(addr).Echo(trial.Ctx, value).Result(); echo != value {
			t.Errorf("%d bytes came back: %v", len(echo), err)
		}
	}, true, "")
	if trial.err != nil {
		t.Error(trial.err)
	}
}

func TestPeakInSlides(t *testing.T) {
	// No fixed window of 10 holds more than three, and 8 and 18 share none.
	if got := PeakIn(10, []time.Duration{0, 8, 9, 10, 11, 18}); got != 4 {
		t.Errorf("got %d, want 4", got)
	}
}
