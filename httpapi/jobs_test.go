package httpapi

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

func succeed(context.Context, *queue.Meta) error { return nil }

func TestAJobKeepsItsPayloadAndOptions(t *testing.T) {
	t.Parallel()
	f := serve(t, worker.Queue{}, nil).as("shop")
	const payload = "{ \"id\": 9007199254740993,\n\t\"x\": 1.50, \"s\": \"<\\u00e9é>\", \"s\": [] }"
	f.want(202, "POST "+sms+"/jobs", "\uFEFF"+`{"type":"send","id":"a/b ?","payload": `+payload+` ,"priority":3,"cost":2,"max_retry":0,"tags":["x",7],"headers":{"h":"v"}}`, "id", "a/b ?")
	f.want(200, "GET "+sms+"/jobs/a%2Fb%20%3F", "", "payload.text", payload, "state", "waiting", "waiting_on", "no_worker",
		"priority", "3", "cost", "2", "max_retry", "0", "tags", `["x","7"]`, "headers.h", "v")

	f.send("POST "+sms+"/jobs", `{"type":"send","id":9007199254740993,"payload_base64":"/wA=","delay":"1h"}`, "traceparent", "00-1-2-01")
	job := f.want(200, "GET "+sms+"/jobs/9007199254740993", "", "payload.base64", "/wA=", "state", "scheduled", "headers.traceparent", "00-1-2-01")
	if wait := time.Until(job.Get("due").Time()); wait < 58*time.Minute || wait > 61*time.Minute {
		t.Errorf("it is due in %s", wait)
	}
	f.want(204, "POST "+sms+"/jobs/9007199254740993/cancel", "")
	f.want(200, "GET "+sms+"/jobs/9007199254740993", "", "state", "cancelled")
	f.want(404, "POST "+sms+"/jobs/nobody/cancel", "", "field", "id")
}

func TestABadJobIsRefusedByField(t *testing.T) {
	t.Parallel()
	f := serve(t, worker.Queue{Key: "tenant"}, nil)
	const good = `{"type":"send","payload":{"tenant":1},`
	for body, field := range map[string]string{
		``:                                  "type",
		`{"type":7}`:                        "type",
		`{"type":"send","payload":{}}`:      "payload",
		`type=send`:                         "body",
		`[]`:                                "body",
		good:                                "body",
		good + `"id":"a"} {}`:               "body",
		good + "\"id\":\"\xc4\xe3\"}":       "body",
		good + `"id":""}`:                   "id",
		good + `"id":1.5}`:                  "id",
		good + `"dealy":"1s"}`:              "dealy",
		good + `"delay":30}`:                "delay",
		good + `"delay":"-1s"}`:             "delay",
		good + `"at":"tomorrow"}`:           "at",
		good + `"priority":5000}`:           "priority",
		good + `"cost":0}`:                  "cost",
		good + `"max_retry":-1}`:            "max_retry",
		good + `"tags":"a"}`:                "tags",
		good + `"tags":["a,b"]}`:            "tags",
		good + `"headers":{"":"a"}}`:        "headers",
		good + `"headers":{"a":null}}`:      "headers",
		good + `"payload_base64":"AA=="}`:   "payload_base64",
		`{"type":"a","payload_base64":"?"}`: "payload_base64",
		`{"type":"a","payload":` + strings.Repeat("[", 100_000): "body",
	} {
		f.want(400, "POST "+sms+"/jobs", body, "field", field, "code", "invalid")
	}
	f.want(404, "POST /v1/queues/smss/jobs", good+`"id":"a"}`, "field", "queue")
	f.want(400, "POST /v1/queues/%7Bs%7D/jobs", good+`"id":"a"}`, "field", "queue")
	f.want(200, "GET "+sms, "", "counts.waiting", "0", "counts.scheduled", "0")
}

func TestSizeCapacityAndKnownIDs(t *testing.T) {
	t.Parallel()
	f := serve(t, worker.Queue{Capacity: 1}, nil)
	sized := func(n int) string { return `{"type":"send","id":"a","payload":"` + strings.Repeat("x", n-2) + `"}` }
	f.want(413, "POST "+sms+"/jobs", sized(queue.MaxPayload+1), "field", "payload")
	f.want(413, "POST "+sms+"/jobs", sized(3*queue.MaxPayload), "field", "payload")
	f.want(202, "POST "+sms+"/jobs", sized(queue.MaxPayload))
	f.want(409, "POST "+sms+"/jobs", sized(10), "field", "id", "code", "duplicate")
	if got := f.want(429, "POST "+sms+"/jobs", `{"type":"send"}`, "code", "full"); got.header.Get("Retry-After") != "1" {
		t.Errorf("headers: %v", got.header)
	}
}

func TestABatchHasAResultForEachJob(t *testing.T) {
	t.Parallel()
	f := serve(t, worker.Queue{Capacity: 2}, nil).as("shop")
	f.want(200, "POST "+sms+"/batch",
		`{"jobs":[{"type":"s","id":"a","payload":{"n": 1.0}}, {"type":"s","id":"a"}, {"type":"s","cost":"x"}, 7, {}, {"type":"s","id":"b"}, {"type":"s"}]}`,
		"enqueued", "2", "refused", "5", "results.#.status", "[202,409,400,400,400,202,429]", "results.2.field", "cost", "results.5.id", "b")
	f.want(200, "GET "+sms+"/jobs/a", "", "payload.text", `{"n": 1.0}`)
	f.want(200, "POST "+sms+"/batch", `{"jobs":[]}`, "results", "[]")
	f.want(400, "POST "+sms+"/batch", `{}`, "field", "jobs")
	f.want(400, "POST "+sms+"/batch", `{"jobs":{}}`, "field", "jobs")

	of := func(n int) string { return `{"jobs":[` + strings.Repeat(`{"type":"s"},`, n-1) + `{"type":"s"}]}` }
	f.want(200, "POST "+sms+"/batch", of(maxBatch), "refused", "1000")
	f.want(413, "POST "+sms+"/batch", of(maxBatch+1), "field", "jobs")
}

func TestAWaitingJobNamesItsLimitAndStart(t *testing.T) {
	t.Parallel()
	started := make(chan bool, 2)
	f := serve(t, worker.Queue{Limits: []worker.Limit{{Name: "account", Rate: "1/h"}}}, func(context.Context, *queue.Meta) error {
		started <- true
		return nil
	})
	f.want(200, "POST "+sms+"/batch", `{"jobs":[{"type":"s"},{"type":"s","id":"second"}]}`)
	<-started
	job := f.want(200, "GET "+sms+"/jobs/second", "", "state", "waiting", "waiting_on", "account")
	if wait := time.Until(job.Get("eta").Time()); wait < 54*time.Minute || wait > 66*time.Minute {
		t.Errorf("it starts in %s", wait)
	}
}

func TestProgressIsFencedToTheRun(t *testing.T) {
	t.Parallel()
	runs, proceed := make(chan int64), make(chan error)
	f := serve(t, worker.Queue{Retry: worker.Retry{Base: time.Millisecond}}, func(ctx context.Context, job *queue.Meta) error {
		runs <- job.Token
		select {
		case err := <-proceed:
			return err
		case <-t.Context().Done():
			return ctx.Err()
		}
	}).as("shop")
	report := func(status int, run int64, done int) {
		t.Helper()
		f.want(status, "POST "+sms+"/jobs/a/progress", fmt.Sprintf(`{"run":"%d","done":%d}`, run, done))
	}
	f.want(202, "POST "+sms+"/jobs", `{"type":"s","id":"a"}`)
	first := <-runs
	report(204, first, 1)
	report(409, first/10, 2)
	report(400, 0, 2)
	f.want(200, "GET "+sms+"/jobs/a", "", "progress.done", "1")

	proceed <- context.Canceled
	report(204, <-runs, 3)
	report(409, first, 4)
	f.want(200, "GET "+sms+"/jobs/a", "", "progress.done", "3")
}

func TestOperations(t *testing.T) {
	t.Parallel()
	f := serve(t, worker.Queue{Key: "t", Limits: []worker.Limit{{Name: "tenant", Rate: "5/s", Per: []string{"t"}}}}, nil)
	f.want(200, "POST "+sms+"/batch",
		`{"jobs":[{"type":"s","payload":{"t":1},"tags":["x"]},{"type":"s","payload":{"t":2},"tags":["x"]},{"type":"s","payload":{"t":2}}]}`, "enqueued", "3")
	f.want(200, "GET /v1/queues", "", "queues.0.counts.waiting", "3")
	f.want(200, "GET /v1/workers", "", "workers", "[]")
	f.want(200, "GET "+sms+"/jobs?key=2&tag=&limit=10", "", "jobs.#", "2")
	f.want(400, "GET "+sms+"/jobs?limit=many", "", "field", "limit")
	f.want(400, "GET "+sms+"/jobs?state=lost", "", "field", "state")
	f.want(404, "GET /v1/queues/smss", "", "field", "queue")

	f.want(400, "POST "+sms+"/cancel", `{}`)
	f.want(400, "POST "+sms+"/cancel", `{"tag":"","type":"s"}`, "field", "tag")
	f.want(400, "POST "+sms+"/cancel", `{"tag":null,"type":"s"}`, "field", "tag")
	f.want(400, "POST "+sms+"/cancel?dry_run=true", `{"tag":"x"}`, "field", "dry_run")
	f.want(200, "POST "+sms+"/cancel", `{"tag":"x","dry_run":true}`, "jobs", "2")
	f.want(200, "GET "+sms, "", "counts.waiting", "3")
	f.want(200, "POST "+sms+"/cancel", `{"tag":"x"}`, "jobs", "2")
	f.want(200, "POST "+sms+"/retry", `{"key":1,"state":"cancelled"}`, "jobs", "1")
	f.want(200, "POST "+sms+"/delete", `{"state":"cancelled"}`, "jobs", "1")
	f.want(200, "GET "+sms, "", "counts.waiting", "2", "counts.archived", "0")

	f.want(204, "POST "+sms+"/pause", "")
	f.want(204, "POST "+sms+"/pause", `{"key":2}`)
	f.want(200, "POST "+sms+"/resume", `{"key":"typo"}`, "was_paused", "false")
	f.want(200, "GET "+sms, "", "paused", "true", "paused_keys.0", "2")
	f.want(200, "POST "+sms+"/resume", "")
	f.want(200, "POST "+sms+"/resume", `{"key":"2"}`, "was_paused", "true")
	f.want(200, "GET "+sms, "", "paused", "false", "paused_keys", "[]")

	for _, c := range []struct{ set, clear, body, target, path, value string }{
		{"override", "override/clear", `{"limit":"tenant","key":[2],"size":9}`, `{"limit":"tenant","key":["2"]}`, "overrides.0.size", "9"},
		{"slow-down", "slow-down/clear", `{"key":["2"],"for":"1h"}`, `{"key":["2"]}`, "holds.0.key.0", "2"},
	} {
		f.want(204, "POST "+sms+"/"+c.set, c.body)
		f.want(200, "GET "+sms, "", c.path, c.value)
		f.want(204, "POST "+sms+"/"+c.clear, c.target)
		if got := f.want(200, "GET "+sms, ""); got.Get(c.path).String() == c.value {
			t.Errorf("%s had no effect: %s", c.clear, got.Raw)
		}
	}
	f.want(400, "POST "+sms+"/override", `{"limit":"tenant"}`, "field", "size")
	f.want(400, "POST "+sms+"/slow-down", `{}`, "field", "for")
	f.want(204, "POST "+sms+"/breaker/reset", "")
}
