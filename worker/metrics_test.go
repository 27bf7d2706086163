package worker_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

const (
	alertsFile  = "../configs/prometheus/alerts.yml"
	grafanaFile = "../configs/grafana/sluice.json"
)

// scrape returns each series as name{label values}, with its value or its count.
func (f *fixture) scrape(registry *prometheus.Registry) map[string]float64 {
	families, err := registry.Gather()
	f.must(err)
	series := map[string]float64{}
	for _, family := range families {
		for _, m := range family.Metric {
			var labels []string
			for _, label := range m.Label {
				labels = append(labels, label.GetValue())
			}
			series[fmt.Sprintf("%s{%s}", family.GetName(), strings.Join(labels, ","))] =
				m.Gauge.GetValue() + m.Counter.GetValue() + float64(m.Histogram.GetSampleCount())
		}
	}
	return series
}

func TestMetricsDescribeTheQueueAndAreThoseThatShippedFilesName(t *testing.T) {
	f := setUp(t, worker.Queue{Key: "user", Limits: []worker.Limit{
		{Name: "account", Window: "2/h"}, {Name: "daily", Quota: "10/day"}, {Name: "sending", Slots: 3, Per: []string{"user"}},
	}})
	f.publish()
	f.enqueueMany(5, args{User: "someone"})
	registry := prometheus.NewRegistry()
	f.config.Metrics = registry
	f.work(nil)
	f.until("two have completed", func() bool { return f.overview().Processed == 2 })
	series := f.scrape(registry)
	for name, want := range map[string]float64{
		"sluice_job_starts_total{q}": 2, "sluice_job_outcomes_total{completed,q}": 2, "sluice_queue_jobs{q,waiting}": 3,
		"sluice_limit_room{quota,daily,q}": 8, "sluice_limit_binding{window,account,q}": 1, "sluice_queue_held{limit,q}": 1,
		"sluice_queue_workers{q}": 1, "sluice_queue_readable{q}": 1,
	} {
		if series[name] != want {
			t.Errorf("%s is %v, want %v", name, series[name], want)
		}
	}
	all := fmt.Sprint(series)
	if series["sluice_job_wait_seconds{account,q}"] == 0 || strings.Contains(all, "someone") {
		t.Errorf("want a wait under the limit, and no key in a label: %s", all)
	}
	for _, path := range []string{alertsFile, grafanaFile, "../docs/operations.md"} {
		text, err := os.ReadFile(path)
		f.must(err)
		for _, name := range regexp.MustCompile(`sluice_[a-z_]+`).FindAllString(string(text), -1) {
			if !strings.Contains(all, strings.TrimSuffix(name, "_bucket")+"{") {
				t.Errorf("%s names %s, which workers do not export", path, name)
			}
		}
	}
}

func TestPromtoolAcceptsTheAlertsAndTheDashboardsQueries(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not installed")
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text, _ := os.ReadFile(grafanaFile)
	if err := json.Unmarshal(text, &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("%s has no panels: %v", grafanaFile, err)
	}
	rules, queries := "groups:\n- name: dashboard\n  rules:\n", filepath.Join(t.TempDir(), "queries.yml")
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"))
		}
	}
	expect.NoError(t, os.WriteFile(queries, []byte(rules), 0o600))
	for _, args := range [][]string{{"check", "rules", alertsFile, queries}, {"test", "rules", "../configs/prometheus/alerts_test.yml"}} {
		if out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
}

func TestATraceTravelsFromProducerToHandler(t *testing.T) {
	otel.SetTextMapPropagator(propagation.TraceContext{}) // it adds nothing to a job outside a trace
	f := setUp(t, worker.Queue{Concurrency: 1})
	span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
	if headers := f.status(f.enqueue(args{}, queue.Delay(patience))).Headers; len(headers) > 0 {
		t.Errorf("a job outside a trace has the headers %v", headers)
	}
	_, err := kind.Enqueue(trace.ContextWithSpanContext(t.Context(), span), f.client, args{})
	f.must(err)
	seen := make(chan trace.SpanContext, 2)
	f.work(func(ctx context.Context, _ *queue.Job[args]) error {
		seen <- trace.SpanContextFromContext(ctx)
		return nil
	})
	f.awaitStarts(1)
	if got := <-seen; !got.Equal(span.WithRemote(true)) {
		t.Errorf("the handler's span is %v", got)
	}
}
