package worker_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/proctest"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

func (f *fixture) connect(options *redis.Options) {
	rdb := redis.NewClient(options)
	f.Cleanup(func() { _ = rdb.Close() })
	f.use(rdb)
}

func TestAWorkerRefusesARedisThatMayEvictUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"allkeys-lru", "volatile-ttl"} {
		t.Run(policy, func(t *testing.T) {
			f := setUp(t, worker.Queue{})
			f.use(redistest.Real(t, "--maxmemory", "100mb", "--maxmemory-policy", policy, "--rename-command", "CONFIG", "").Client())
			err := f.newWorker(nil).Run(t.Context())
			for _, word := range []string{policy, "noeviction", "allow_eviction"} {
				if err == nil || !strings.Contains(err.Error(), word) {
					t.Errorf("the error does not name %s: %v", word, err)
				}
			}
			f.config.AllowEviction = true
			f.work(nil)
			f.enqueue(args{})
			f.awaitStarts(1)
		})
	}
}

func TestAWorkerAcceptsARedisThatCannotEvict(t *testing.T) {
	t.Parallel()
	for limit, policy := range map[string]string{"0": "allkeys-lru", "100mb": "noeviction"} {
		t.Run(policy, func(t *testing.T) {
			f := setUp(t, worker.Queue{})
			f.use(redistest.Real(t, "--maxmemory", limit, "--maxmemory-policy", policy).Client())
			f.work(nil)
			f.enqueue(args{})
			f.awaitStarts(1)
		})
	}
}

func TestAFullRedisRefusesJobsAndANewWorkerDrainsIt(t *testing.T) {
	f := setUp(t, worker.Queue{Key: "user", Limits: []worker.Limit{
		{Slots: 2, Per: perUser, Tiers: []worker.Tier{{Size: 3, Keys: []string{"ann"}}}}, {Window: "500/s"},
	}})
	f.use(redistest.Real(t).Client())
	f.config.Limits = []worker.Limit{{Name: "direct", Rate: "1/s"}}
	f.enqueueMany(20, args{User: "ann"})
	f.enqueue(args{User: "bob"}, queue.Delay(100*time.Millisecond))
	f.must(f.rdb.ConfigSet(t.Context(), "maxmemory", "1").Err())
	if _, err := kind.Enqueue(t.Context(), f.client, args{}); !errors.Is(err, queue.ErrFull) || !strings.Contains(err.Error(), "out of memory") {
		t.Errorf("Enqueue: %v", err)
	}
	f.work(failOnce)
	f.awaitStarts(42)
}

func failOnce(_ context.Context, job *queue.Job[args]) error {
	if job.Attempt == 1 {
		return errors.New("once")
	}
	return nil
}

func TestJobsRunOverTLS(t *testing.T) {
	f := setUp(t, worker.Queue{Limits: []worker.Limit{{Slots: 1}}})
	web := httptest.NewTLSServer(nil) // for its certificate, which is good for 127.0.0.1
	web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	f.must(err)
	file := func(kind string, der []byte) string {
		return proctest.File(t, "tls.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	addr := proctest.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	redistest.Real(t, "--tls-port", port, "--tls-auth-clients", "no",
		"--tls-cert-file", file("CERTIFICATE", web.Certificate().Raw), "--tls-key-file", file("PRIVATE KEY", key))
	f.connect(&redis.Options{Addr: addr, TLSConfig: web.Client().Transport.(*http.Transport).TLSClientConfig})
	f.work(failOnce)
	f.awaitState(f.enqueue(args{}, queue.ID("over TLS")), queue.Completed)
}

func TestTheDocumentedACLRuleIsEnough(t *testing.T) {
	f := setUp(t, worker.Queue{Key: "user", KeyCapacity: 9, Limits: []worker.Limit{
		{Rate: "100/s"}, {Quota: "100/day"}, {Window: "9/s", Per: []string{"phone"}},
		{Slots: 1, Per: perUser, Tiers: []worker.Tier{{Size: 2, Keys: []string{"ann"}}}},
	}})
	admin := redistest.Real(t).Client()
	f.connect(&redis.Options{Addr: admin.Options().Addr, Username: "sluice", Password: redistest.AddUser(t, admin)})
	f.config.Lease = time.Second
	stop := f.work(func(ctx context.Context, job *queue.Job[args]) error {
		if job.ID == "endless" {
			return untilCancelled(ctx, job)
		}
		return errors.Join(failOnce(ctx, job), worker.SetProgress(ctx, queue.Progress{Done: 1}), worker.SetResult(ctx, []byte("ok")))
	})
	f.awaitState(f.enqueue(args{User: "ann", Phone: "1"}, queue.ID("endless")), queue.Active)
	f.awaitState(f.enqueue(args{User: "ann", Phone: "1"}, queue.Delay(time.Second), queue.Unique(time.Hour)), queue.Completed)
	f.awaitState(f.stock(`{"user":"bob","phone":"2"}`, asynq.Retention(time.Hour)), queue.Completed)
	f.must(f.client.Cancel(t.Context(), kind.Queue, "endless"))
	f.awaitState("endless", queue.Cancelled)
	stop()
	f.config.Queues[0].Key = "phone" // the old index is then deleted
	stop = f.work(nil)
	f.until("the old index is gone", func() bool { return admin.Exists(t.Context(), "sluice:{q}:retired").Val() == 0 })
	stop()
	if _, err := kind.Enqueue(t.Context(), queue.NewClient(f.rdb, queue.WaitForReplicas(1, time.Millisecond)), args{User: "cy", Phone: "3"}); !errors.Is(err, queue.ErrNotReplicated) {
		t.Errorf("with WAIT: %v", err)
	}

	denied, err := admin.ACLLog(t.Context(), 100).Result()
	f.must(err)
	for _, entry := range denied {
		if !strings.HasPrefix(entry.Object, "client") { // go-redis introduces itself, and does without
			t.Errorf("denied: %s %s", entry.Reason, entry.Object)
		}
	}
	for _, command := range [][]any{{"get", "another:key"}, {"publish", "another", ""}, {"flushall"}, {"keys", "*"}, {"config", "get", "*"}} {
		if err := f.rdb.Do(t.Context(), command...).Err(); !redis.IsPermissionError(err) {
			t.Errorf("%v: %v", command, err)
		}
	}
}

// A rare path in a script must not be the first to meet a missing right.
func TestTheDocumentedACLRuleAllowsEveryCommandInEveryScript(t *testing.T) {
	t.Parallel()
	admin := redistest.Real(t).Client()
	var allowed []string
	for _, word := range redistest.ACLRule(t) {
		if category, ok := strings.CutPrefix(word, "+@"); ok {
			allowed = append(allowed, admin.ACLCatArgs(t.Context(), &redis.ACLCatArgs{Category: category}).Val()...)
		}
		allowed = append(allowed, strings.TrimPrefix(word, "+"))
	}
	scripts, _ := filepath.Glob("../internal/*/lua/*.lua")
	if len(scripts) == 0 {
		t.Fatal("no script was found")
	}
	call := regexp.MustCompile(`(?:call|batch)\('([A-Z]+)'`)
	for _, path := range scripts {
		text, err := os.ReadFile(path)
		expect.NoError(t, err)
		for _, match := range call.FindAllStringSubmatch(string(text), -1) {
			if !slices.Contains(allowed, strings.ToLower(match[1])) {
				t.Errorf("%s calls %s: add it to the rule in docs/guarantees.md", path, match[1])
			}
		}
	}
}
