package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/embedded"
	"github.com/sluice/sluice/internal/proctest"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queue"
)

func TestAnOperationNeedsOnlyTheFilesRedis(t *testing.T) {
	t.Parallel()
	path := proctest.File(t, "sluice.yaml", "redis: "+redistest.URL(redistest.New(t))+"\nqueues: [{name: sms, handler: {http: {url: '${NOT_SET}'}}}]")
	if p := proctest.Start(t, proctest.Command("--config", path, "status")); p.Wait() != 0 {
		t.Error(p.Stderr())
	}
}

func TestAnOperationWithoutRedisSaysSoInOneLine(t *testing.T) {
	t.Parallel()
	p := proctest.Start(t, proctest.Command("status", "--redis", "redis://"+proctest.FreeAddr(t)))
	if code := p.Wait(); code != 1 || !regexp.MustCompile(`^worker: cannot use Redis.*\n$`).MatchString(p.Stderr()) {
		t.Errorf("exit %d:\n%s", code, p.Stderr())
	}
}

// It runs on embedded Redis, as the demo does. Package worker tests the same calls on a real one.
func TestCommandsOperateAQueue(t *testing.T) {
	t.Parallel()
	server, err := embedded.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	rdb, url := redis.NewClient(&redis.Options{Addr: server.Addr()}), "redis://"+server.Addr()
	defer rdb.Close()
	traces := make(chan string, 10)
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { traces <- r.Header.Get("Traceparent") }))
	defer endpoint.Close()
	start(t, "--redis", url, "--config", proctest.File(t, "sluice.yaml", "listen: 127.0.0.1:0\n"+
		"queues: [{name: sms, key: user, limits: [{name: account, rate: 1/h}], handler: {http: {url: '"+endpoint.URL+"'}}}]"))

	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	var id string
	for i := range 4 {
		id, err = queue.NewClient(rdb).Enqueue(t.Context(), "sms", queue.Request{
			Type: "send", Payload: []byte(`{"user":"\u001b[2Jeve\n\u202e"}`),
			Options: []queue.Option{queue.Tags("spring"), queue.Header("traceparent", trace)},
		})
		if err != nil {
			t.Fatal(err)
		}
		if i == 0 {
			if got := receive(t, traces); got != trace {
				t.Errorf("the endpoint got the trace %q", got)
			}
		}
	}
	for _, step := range []struct {
		args string
		code int
		want string
	}{
		{"status", 0, `sms +3 .* 3h0m\d+s +account|sms +3 .* 2h59m\d+s +account`},
		{"job -q sms " + id, 0, `(?s)why +Limit "account" allows 1 per hour.*place +3 .*starts .*\(in [23]h`},
		{"list -q sms --state waiting --limit 2", 0, `(?s)\\x1b\[2Jeve\\n\\u202e +spring.*--cursor`},
		{"pause -q sms --key bob", 0, `key "bob": paused`},
		{"slow-down -q sms --for 1h", 0, "held for 1h"},
		{"override -q sms --limit account --size 2", 0, "size 2 until cleared"},
		{"status -q sms", 0, `(?s)slowed down.*account +2 .*pause +- +bob.*size 2 +account.*slow-down.*WORKER`},
		{"cancel -q sms --tag spring --state waiting --dry-run", 0, "would be cancelled: 3"},
		{"cancel -q sms --tag= --type send", 1, "--tag is empty"},
		{"cancel -q sms", 1, "no filter"},
		{"cancel -q smss --all", 1, "no such queue"},
		{"cancel -q sms --id typo", 1, "no such job"},
		{"cancel -q sms --tag spring --state waiting --json", 0, `"jobs":3`},
		{"retry -q sms --id " + id, 0, "Jobs retried: 1"},
		{"delete -q sms --state cancelled --older-than 30d", 0, "Jobs deleted: 0"},
		{"delete -q sms --older-than 30", 1, "older-than.*give a number with a unit"},
		{"delete -q sms --state cancelled", 0, "Jobs deleted: 2"},
		{"override -q sms --limit account", 1, "size clear"},
		{"override -q sms --limit account --clear", 0, "cleared"},
		{"slow-down -q sms --clear", 0, "cleared"},
		{"resume -q sms --key bbo", 0, `key "bbo": not paused`},
		{"resume -q sms --key bob --key bbo", 0, `resumed\nKey "bbo" was not paused`},
		{"pause sms", 1, "write worker pause --queue NAME"},
		{"pause -q sms --key=", 1, "--key is empty"},
		{"pause -q sms --config=", 1, "--config is empty"},
		{"reset-breaker -q sms", 0, "closed"},
		{"status -q sms --json", 0, `"waiting":1,.*"paused_keys":\[\],"overrides":\[\],"holds":\[\]`},
	} {
		p := proctest.Start(t, proctest.Command(append(strings.Fields(step.args), "--redis", url)...))
		code := p.Wait()
		out := p.Stdout() + p.Stderr()
		if code != step.code || !regexp.MustCompile(step.want).MatchString(out) || strings.ContainsAny(out, "\x1b\u202e") {
			t.Errorf("worker %s: exit %d, want %d and %s:\n%s", step.args, code, step.code, step.want, out)
		}
		if strings.HasSuffix(step.args, "--json") && !json.Valid([]byte(p.Stdout())) {
			t.Errorf("worker %s printed %s", step.args, p.Stdout())
		}
		t.Logf("worker %s\n%s", step.args, out)
	}
}
