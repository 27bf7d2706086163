package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/proctest"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/workertest"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

func TestMain(m *testing.M) { proctest.Main(m, main) }

// publish returns a Redis on which a worker has run the queue and stopped.
func publish(t *testing.T, q worker.Queue) *redis.Client {
	t.Helper()
	rdb := redistest.New(t)
	q.Name = "sms"
	w, err := worker.New(rdb, worker.Config{Queues: []worker.Queue{q}})
	if err != nil {
		t.Fatal(err)
	}
	w.HandleQueue("sms", func(context.Context, *queue.Meta) error { return nil })
	workertest.Start(t, w)()
	return rdb
}

// enqueue runs the command on the queue sms, and checks its exit code and output.
func enqueue(t *testing.T, rdb *redis.Client, stdin string, args []string, code int, want ...string) *proctest.Process {
	t.Helper()
	cmd := proctest.Command(append([]string{"--queue", "sms", "--type", "send"}, args...)...)
	cmd.Env, cmd.Stdin = append(cmd.Env, "SLUICE_REDIS="+redistest.URL(rdb)), strings.NewReader(stdin)
	p := proctest.Start(t, cmd)
	if got := p.Wait(); got != code {
		t.Fatalf("%.100q: exit code %d, want %d\n%s%s", args, got, code, p.Stdout(), p.Stderr())
	}
	for _, w := range want {
		if output := p.Stdout() + p.Stderr(); !strings.Contains(output, w) {
			t.Errorf("%.100q: the output lacks %q:\n%s", args, w, output)
		}
	}
	return p
}

func waiting(t *testing.T, rdb *redis.Client) (payloads []string) {
	t.Helper()
	tasks, err := asynq.NewInspectorFromRedisClient(rdb).ListAggregatingTasks("sms", "sluice", asynq.PageSize(1<<20))
	if err != nil {
		t.Fatal(err)
	}
	for _, task := range tasks {
		payloads = append(payloads, string(task.Payload))
	}
	return payloads
}

func lines(n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf(`{"phone": "%d", "order": 9007199254740993}`, i))
	}
	return all
}

func TestOneJobPrintsItsID(t *testing.T) {
	t.Parallel()
	rdb, payload := redistest.New(t), lines(1)[0]
	p := enqueue(t, rdb, "", []string{payload}, 0, "no worker has run")
	status, err := queue.NewClient(rdb).Status(t.Context(), "sms", strings.TrimSuffix(p.Stdout(), "\n"))
	if err != nil || status.Type != "send" || string(status.Payload) != payload {
		t.Errorf("got %+v, %v", status, err)
	}
}

func TestFlagsBecomeOptions(t *testing.T) {
	t.Parallel()
	rdb := publish(t, worker.Queue{})
	at := time.Now().Add(time.Hour).Truncate(time.Second)
	args := []string{
		"--id", "order-1", "--at", at.Format(time.RFC3339), "--max-retry", "3", "--timeout", "1m", "--retention", "1h",
		"--tag", "a", "--tag", "b", "--header", "trace=x=y", "{}",
	}
	if p := enqueue(t, rdb, "", args, 0); p.Stdout() != "order-1\n" || p.Stderr() != "" {
		t.Errorf("printed %q and %q, want the id alone", p.Stdout(), p.Stderr())
	}
	task, err := asynq.NewInspectorFromRedisClient(rdb).GetTaskInfo("sms", "order-1")
	if err != nil || task.MaxRetry != 3 || task.Timeout != time.Minute || task.Retention != time.Hour {
		t.Errorf("got %+v, %v", task, err)
	}
	status, err := queue.NewClient(rdb).Status(t.Context(), "sms", "order-1")
	if err != nil || status.Due.Sub(at).Abs() > time.Second || !slices.Equal(status.Tags, []string{"a", "b"}) || status.Headers["trace"] != "x=y" {
		t.Errorf("got %+v, %v", status, err)
	}
	enqueue(t, rdb, "", args, 1, "duplicate", "order-1")
}

func TestAFileOrAPipeIsEnqueuedInOrder(t *testing.T) {
	t.Parallel()
	rdb, all := publish(t, worker.Queue{}), lines(1500)
	path := proctest.File(t, "jobs.jsonl", strings.Join(all[:1000], "\r\n"))
	enqueue(t, rdb, "", []string{"--file", path, "--dry-run"}, 0, "checked 1000 jobs")
	enqueue(t, rdb, "", []string{"--file", path}, 0, "enqueued 1000 jobs")
	enqueue(t, rdb, strings.Join(all, "\n"), []string{"--file", "-", "--skip", "1000"}, 0, "enqueued 500 jobs")
	if got := waiting(t, rdb); !slices.Equal(got, all) {
		t.Errorf("%d jobs wait, want the %d lines in order", len(got), len(all))
	}
}

func TestBadInputEnqueuesNothing(t *testing.T) {
	t.Parallel()
	rdb := publish(t, worker.Queue{Key: "phone", Capacity: 1001})
	enqueue(t, rdb, "", lines(1), 0)
	good, pipe := strings.Join(lines(1000), "\n")+"\n", []string{"--file", "-"}
	away := proctest.FreeAddr(t)

	for _, c := range []struct {
		stdin      string
		args, want []string
	}{
		{good + `{"phone":`, pipe, []string{"line 1001", "not valid JSON", "nothing was enqueued"}},
		{good + `{"mobile":"1"}`, pipe, []string{"line 1001", `"phone"`}},
		{good + `{"phone":"` + strings.Repeat("1", queue.MaxPayload) + `"}`, pipe, []string{"line 1001", "1 MiB"}},
		{good + `{"phone":"1"}`, pipe, []string{"1001 jobs", "room for 1000", "capacity"}},
		{good, []string{"--file", "-", "--skip", "1001"}, []string{"--skip 1001", "1000 jobs"}},
		{good, []string{"--file", "-", "--id", "a"}, []string{"[id file]"}},
		{"", []string{"--file", "missing.jsonl"}, []string{"missing.jsonl"}},
		{"", []string{"jobs.jsonl"}, []string{"not valid JSON", "--file"}},
		{"", []string{`{"mobile":"1"}`, "--dry-run"}, []string{`"phone"`}},
		{"", []string{`{"phone":`, `"1"}`}, []string{"single quotes"}},
		{"", nil, []string{"either one JSON payload or --file"}},
		{"", []string{"--queue", "", "{}"}, []string{"--queue"}},
		{"", []string{"--delay", "soon", "{}"}, []string{"--delay", "--help"}},
		{"", []string{"--header", "a", "{}"}, []string{"name=value"}},
		{"", []string{"--redis", "", "{}"}, []string{"--redis is empty"}},
		{"", []string{"--redis", "embedded", "{}"}, []string{"inside its worker"}},
		{"", []string{"--redis", "redis://:hunter2@" + away, "{}"}, []string{away, "start Redis"}},
	} {
		p := enqueue(t, rdb, c.stdin, c.args, 1, c.want...)
		if p.Stdout() != "" || strings.Count(p.Stderr(), "\n") != 1 || strings.Contains(p.Stderr(), "hunter2") {
			t.Errorf("%q: want one line on standard error, and no password:\n%s%s", c.args, p.Stdout(), p.Stderr())
		}
	}
	if got := waiting(t, rdb); len(got) != 1 {
		t.Errorf("%d jobs wait, want only the first", len(got))
	}
}

func TestARefusalHalfwaySaysWhereToResume(t *testing.T) {
	t.Parallel()
	rdb := publish(t, worker.Queue{Key: "order", KeyCapacity: 3})
	enqueue(t, rdb, strings.Join(lines(10), "\n"), []string{"--file", "-", "--skip", "2"}, 1, "after 3 of 8 jobs", "key_capacity", "--skip 5\n")
	if got := waiting(t, rdb); !slices.Equal(got, lines(10)[2:5]) {
		t.Errorf("waiting: %q", got)
	}
}

func TestAnInterruptedImportCountsExactly(t *testing.T) {
	t.Parallel()
	rdb := redistest.Real(t).Client()
	path := proctest.File(t, "jobs.jsonl", strings.Repeat("{}\n", 60_000))
	p := proctest.Start(t, proctest.Command("--redis", redistest.URL(rdb), "-q", "sms", "-t", "send", "-f", path))
	expect.Eventually(t, "some jobs are in", func() bool { return rdb.DBSize(t.Context()).Val() >= 100 })
	p.Signal(os.Interrupt)
	skip := p.Await(`--skip (\d+)\n`)[1]
	if code, got := p.Wait(), strconv.Itoa(len(waiting(t, rdb))); code != 1 || got != skip {
		t.Errorf("exit code %d with %s jobs waiting:\n%s", code, got, p.Stderr())
	}
}
