package throttle_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"text/template"
	"time"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/throttle"
)

var update = flag.Bool("update", false, "draw docs/algorithms.svg anew")

const (
	plotPath        = "../docs/algorithms.svg"
	pixelsPerSecond = 100
	pixelsPerCall   = 3
)

// burstyLoad is a burst across the edge of a second, a trickle, and then an overload.
func burstyLoad() (load []time.Duration) {
	for _, phase := range []struct{ from, until, gap time.Duration }{{700 * ms, 1300 * ms, 20 * ms}, {2500 * ms, 4 * s, 250 * ms}, {4500 * ms, 6500 * ms, 50 * ms}} {
		for at := phase.from; at < phase.until; at += phase.gap {
			load = append(load, at)
		}
	}
	return load
}

type panel struct {
	Title, Curve, Passes, Refusals string
	Y, Allowed, Peak               int
}

func drawPanel(t *testing.T, l throttle.Limit) (p panel) {
	rdb, clock := redistest.Frozen(t)
	began, x := clock.Now(), func(at time.Duration) int { return int(at * pixelsPerSecond / s) }
	changes := map[time.Duration]int{}
	for _, at := range burstyLoad() {
		clock.Set(began.Add(at))
		if drain(t, open(t, rdb, l), 1) == 0 {
			p.Refusals += fmt.Sprintf("M%d 12v7", x(at))
			continue
		}
		p.Passes += fmt.Sprintf("M%d 4v7", x(at))
		p.Allowed++
		changes[at]++
		changes[at+s]--
	}
	count := 0
	for _, at := range slices.Sorted(maps.Keys(changes)) {
		count += changes[at]
		p.Curve, p.Peak = p.Curve+fmt.Sprintf("H%dV%d", x(at), -count*pixelsPerCall), max(p.Peak, count)
	}
	return p
}

func TestThePlotShowsWhatTheLimitersDo(t *testing.T) {
	t.Parallel()
	type tick struct{ N, X int }
	var plot struct {
		Panels  []panel
		Seconds []tick
		Height  int
	}
	for i, algorithm := range []struct {
		title string
		limit throttle.Limit
		most  int
	}{
		{"Leaky bucket: rate", throttle.Limit{Rate: "10/s"}, 10},
		{"Token bucket: rate with a burst of 5", throttle.Limit{Rate: "10/s", Burst: 5}, 14},
		{"Sliding window: window", throttle.Limit{Window: "10/s"}, 10},
		{"Sliding window in 4 buckets", throttle.Limit{Window: "10/s", Buckets: 4}, 10},
		{"Fixed window: quota", throttle.Limit{Quota: "10/s"}, 20},
	} {
		algorithm.limit.Name = "plot"
		p := drawPanel(t, algorithm.limit)
		if p.Peak > algorithm.most {
			t.Errorf("%s allowed %d in a second", algorithm.title, p.Peak)
		}
		p.Title, p.Y = algorithm.title, 156+122*i
		plot.Panels, plot.Height = append(plot.Panels, p), p.Y+52
	}
	for n := range 8 {
		plot.Seconds = append(plot.Seconds, tick{n, n * pixelsPerSecond})
	}
	var svg bytes.Buffer
	expect.NoError(t, template.Must(template.ParseFiles("testdata/algorithms.svg.tmpl")).Execute(&svg, plot))
	if *update {
		expect.NoError(t, os.WriteFile(plotPath, svg.Bytes(), 0o644))
	}
	if !bytes.Equal(expect.Value(os.ReadFile(plotPath))(t), svg.Bytes()) {
		t.Errorf("%s is out of date: run go test ./throttle -run Plot -update", plotPath)
	}
}
