package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hibiken/asynq"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/bench/internal/rig"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

const busyAbout = " The queue has five limits, uneven tenants and three priorities. Beside its waiting jobs it has a quarter " +
	"as many delayed, retrying, failed and completed ones each, and a hundredth as many running."

func smsLimits() []worker.Limit {
	return []worker.Limit{
		{Name: "account", Rate: "1000000/s"},
		{Name: "tenant", Rate: "1000000/s", Burst: 100, Per: []string{"tenant"}},
		{Name: "phone", Window: "50/h", Per: []string{"phone"}},
		{Name: "daily", Quota: "10000000/day", Zone: "Asia/Shanghai"},
		{Name: "sending", Slots: 5000, Per: []string{"tenant"}},
	}
}

// busy fills the queue "sms" as busyAbout says. The ids of its waiting jobs are "w0" and up,
// and the last is "last". It returns one of the running jobs.
func (s *stage) busy() (running queue.Meta) {
	active, quarter, started := 1+s.n/100, 1+s.n/4, make(chan queue.Meta, 1)
	s.serve(worker.Config{Metrics: s.metrics, Lease: time.Minute, Queues: []worker.Queue{{
		Name: "sms", Key: "tenant", Concurrency: active + 100, Limits: smsLimits(),
		Retry: worker.Retry{Base: time.Hour}, Breaker: worker.Breaker{Off: true},
	}}}, func(ctx context.Context, job *queue.Meta) error {
		switch job.Type {
		case "retry":
			return errors.New("the gateway answered 502")
		case "archived":
			return worker.Permanent(errors.New("no such number"))
		case "active":
			if job.ID == "a0" {
				started <- *job
			}
			<-ctx.Done()
		}
		return nil
	})
	for _, state := range []string{"retry", "archived", "completed"} {
		s.Check(s.add("sms", state, quarter, all(queue.Retention(time.Hour))))
	}
	s.Check(s.holds("sms", quarter, "retry", "archived", "completed"))
	s.Check(s.add("sms", "active", active, func(i int) []queue.Option { return []queue.Option{queue.ID(fmt.Sprint("a", i))} }))
	s.Check(s.holds("sms", active, "lease"))

	// An hour's hold leaves the forecast its work, and the jobs where they are.
	account := queue.Target{Limit: "account"}
	s.Check(errors.Join(s.client.Override(s.Ctx, "sms", account, 100, 0), s.client.SlowDown(s.Ctx, "sms", account, time.Hour)))
	s.Check(s.add("sms", "send", quarter, all(queue.Delay(time.Hour))))
	s.Check(s.add("sms", "send", s.n, func(i int) []queue.Option {
		return []queue.Option{queue.ID(fmt.Sprint("w", i)), queue.Priority(i % 11 / 5), queue.Cost(1 + i%13/12), queue.Tags(fmt.Sprint("c", i%10))}
	}))
	s.Check(s.add("sms", "send", 1, all(queue.ID("last"))))
	return <-started
}

func (s *stage) pageThrough(name string, f queue.Filter) error {
	page, err := s.client.List(s.Ctx, name, f, "", queue.MaxPage)
	for err == nil && page.Next != "" {
		page, err = s.client.List(s.Ctx, name, f, page.Next, queue.MaxPage)
	}
	return err
}

func growthGo(s *stage) {
	s.busy()
	stock := asynq.NewClientFromRedisClient(s.Redis)
	s.Check(rig.Together(1+s.n/4, 16, func(i int) error {
		return errOf(stock.Enqueue(asynq.NewTask("send", message("t", i)), asynq.Queue("stock"), asynq.TaskID(strconv.Itoa(i))))
	}))
	c, ctx := s.client, s.Ctx
	s.call("Overview", func(int) error { return errOf(c.Overview(ctx, "sms")) })
	s.call("Status", func(int) error { return errOf(c.Status(ctx, "sms", "last")) })
	s.call("Explain a job in the middle", func(i int) error { return errOf(c.Explain(ctx, "sms", fmt.Sprint("w", s.n/2+i))) })
	s.call("Explain the last job", func(int) error { return errOf(c.Explain(ctx, "sms", "last")) })
	for _, state := range []queue.State{queue.Waiting, queue.Scheduled, queue.Retrying, queue.Active, queue.Archived, queue.Completed} {
		s.call("List 20 "+string(state), func(int) error { return errOf(c.List(ctx, "sms", queue.Filter{State: state}, "", 20)) })
	}
	s.each("List all jobs", 2*s.n, func() error { return s.pageThrough("sms", queue.Filter{}) })
	s.each("List a key's, by jobs passed", s.n, func() error { return s.pageThrough("sms", queue.Filter{State: queue.Waiting, Key: "t2"}) })
	s.each("List a stock client's tasks", 1+s.n/4, func() error { return s.pageThrough("stock", queue.Filter{}) })
	s.call("Cancel a waiting job", func(i int) error { return c.Cancel(ctx, "sms", fmt.Sprint("w", s.n/2+i)) })
	s.call("Cancel a stock client's newest task", func(i int) error { return c.Cancel(ctx, "stock", strconv.Itoa(s.n/4-i)) })
	s.each("RetryAll of retries", 1+s.n/4, func() error {
		return errOf(c.RetryAll(ctx, "sms", queue.Bulk{Filter: queue.Filter{State: queue.Retrying}}))
	})
	s.each("CancelAll of running jobs", 1+s.n/100, func() error {
		return errors.Join(errOf(c.CancelAll(ctx, "sms", queue.Bulk{Filter: queue.Filter{State: queue.Active}})), s.holds("sms", 0, "lease"))
	})
}

// numbered puts i in place of each #.
func numbered(text string, i int) string { return strings.ReplaceAll(text, "#", strconv.Itoa(i)) }

func growthHTTP(s *stage) {
	running := s.busy()
	for _, path := range []string{
		"/", "/assets/main.js", "/metrics", "/v1/openapi.json", "/v1/queues", "/v1/workers", "/v1/queues/sms", "/v1/queues/sms/jobs",
		"/v1/queues/sms/jobs?state=archived&limit=5", "/v1/queues/sms/jobs?state=waiting&key=t1", "/v1/queues/sms/jobs/last",
	} {
		s.call("GET "+path, func(int) error { return s.get(path) })
	}
	post := func(path, body string) ([]byte, error) {
		return s.request(http.MethodPost, "/v1/queues/sms"+path, body)
	}
	const job = `{"type":"send","payload":{"tenant":"t1","phone":"#"}}`
	handles := map[int]string{}
	for _, route := range [][2]string{
		{"/jobs", job},
		{"/batch", `{"jobs":[` + strings.Repeat(job+",", 99) + job + `]}`},
		{"/jobs/w#/cancel"},
		{"/jobs/a0/progress", fmt.Sprintf(`{"run":"%d","done":#}`, running.Token)},
		{"/permits", `{"limits":["phone","daily"],"keys":{"phone":"#"}}`},
		{"/slots", `{"limit":"sending","keys":{"tenant":"t1"}}`},
		{"/slots/{handle}/renew"},
		{"/slots/{handle}/release"},
		{"/pause", `{"key":"t#"}`},
		{"/resume", `{"key":"t#"}`},
		{"/override", `{"limit":"sending","key":["t#"],"size":5}`},
		{"/override/clear", `{"limit":"sending","key":["t#"]}`},
		{"/slow-down", `{"key":["t#"],"for":"1m"}`},
		{"/slow-down/clear", `{"key":["t#"]}`},
		{"/breaker/reset"},
	} {
		s.call("POST "+route[0], func(i int) error {
			answer, err := post(strings.Replace(numbered(route[0], i), "{handle}", handles[i], 1), numbered(route[1], i))
			if route[0] == "/slots" {
				handles[i] = gjson.GetBytes(answer, "handle").Str
			}
			return err
		})
	}
	for _, route := range [][2]string{
		{"/cancel", `{"tag":"c3","dry_run":true}`}, {"/cancel", `{"tag":"c3"}`}, {"/retry", `{"state":"cancelled"}`}, {"/delete", `{"all":true}`},
	} {
		s.each("POST "+route[0]+" "+route[1]+", by waiting jobs", s.n, func() error { return errOf(post(route[0], route[1])) })
	}
}

func growthCommands(s *stage) {
	s.Check(buildCommands())
	s.busy()
	for _, line := range []string{
		`enqueue -t send {"tenant":"t1","phone":"#"}`, "worker status", "worker job last", "worker list --state retry", "worker cancel --id w#",
		"worker pause --key t#", "worker resume --key t#", "worker override --limit tenant --key t# --size 5",
		"worker slow-down --key t# --for 1m", "worker reset-breaker",
	} {
		s.call(line, func(i int) error { return s.shell(numbered(line, i) + " -q sms") })
	}
	for _, line := range []string{"worker cancel --key t2", "worker retry --all", "worker delete --all"} {
		s.each(line+", by waiting jobs", s.n, func() error { return s.shell(line + " -q sms") })
	}
}

func init() {
	registerGrowth("go", 2000, "waiting jobs", "The calls of `queue.Client` that read and change a queue."+busyAbout, growthGo)
	registerGrowth("http", 2000, "waiting jobs", "Every HTTP route, which covers all that the dashboard asks for."+busyAbout, growthHTTP)
	registerGrowth("commands", 2000, "waiting jobs", "The commands, from the start of the process to its exit."+busyAbout, growthCommands)
}
