package httplimit_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/httplimit"
	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/semaphore"
	"github.com/sluice/sluice/throttle"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, rdb redis.UniversalClient, c httplimit.Config) *httplimit.Limiter {
	t.Helper()
	c.Timeout, c.Logger = cmp.Or(c.Timeout, 30*time.Second), cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Keys = map[string]func(*http.Request) string{"user": func(r *http.Request) string { return r.URL.Query().Get("user") }}
	c.Plan = func(r *http.Request) string { return r.URL.Query().Get("plan") }
	return expect.Value(httplimit.New(rdb, c))(t)
}

func site() *http.ServeMux {
	mux := http.NewServeMux()
	for _, pattern := range []string{"/{$}", "/login", "/items/{id}"} {
		mux.HandleFunc(pattern, func(http.ResponseWriter, *http.Request) {})
	}
	return mux
}

// send serves a request such as "192.0.2.1 POST /login". Nothing goes over a network.
func send(h http.Handler, line string) *httptest.ResponseRecorder {
	parts := strings.Fields(line)
	r, w := httptest.NewRequest(parts[1], parts[2], nil), httptest.NewRecorder()
	r.RemoteAddr = parts[0] + ":1234"
	h.ServeHTTP(w, r)
	return w
}

func hourly(name string, n int, per string) throttle.Limit {
	return throttle.Limit{Name: name, Window: fmt.Sprintf("%d/h", n), Per: per}
}

type rules = []httplimit.Rule

func TestRules(t *testing.T) {
	for name, test := range map[string]struct {
		config httplimit.Config
		script string
	}{
		"per address, and IPv6 per /64": {httplimit.Config{Rules: rules{{Limit: hourly("ip", 1, "ip")}}}, `
			200 192.0.2.1 GET /
			429 [::ffff:192.0.2.1] GET /
			200 192.0.2.2 GET /
			200 [2001:db8::1] GET /
			429 [2001:db8::2:3] GET /
			200 [2001:db8:0:1::1] GET /`},
		"all or none": {httplimit.Config{Rules: rules{{Limit: hourly("all", 3, "")}, {Limit: hourly("user", 1, "user")}}}, `
			200 192.0.2.1 GET /?user=ann
			429 192.0.2.2 GET /?user=ann
			200 192.0.2.1 GET /?user=bob
			200 192.0.2.1 GET /?user=cy
			429 192.0.2.1 GET /?user=di`},
		"no user means the address": {httplimit.Config{Rules: rules{{Limit: hourly("user", 1, "user")}}}, `
			200 192.0.2.9 GET /?user=192.0.2.1
			200 192.0.2.1 GET /
			429 192.0.2.1 GET /
			200 192.0.2.2 GET /`},
		"per route pattern": {httplimit.Config{Rules: rules{{Limit: hourly("route", 1, "ip, route")}}}, `
			200 192.0.2.1 GET /items/1
			429 192.0.2.1 GET /items/2
			200 192.0.2.1 GET /login
			404 192.0.2.1 GET /made
			429 192.0.2.1 GET /up`},
		"on some routes only": {httplimit.Config{Rules: rules{{Limit: hourly("login", 1, ""), Routes: []string{"POST /login"}}}}, `
			200 192.0.2.1 POST /login
			429 192.0.2.1 POST /%6cogin
			429 192.0.2.1 POST /x/../login
			200 192.0.2.1 GET /login
			200 192.0.2.1 POST /`},
		"a pattern with an escape or a wildcard": {httplimit.Config{Rules: rules{{Limit: hourly("item", 1, ""), Routes: []string{"/login", "/it%65ms/{rest...}"}}}}, `
			200 192.0.2.1 GET /items/1
			429 192.0.2.1 GET /items/2
			200 192.0.2.1 GET /`},
		"an escaped slash, however the router reads it": {httplimit.Config{Rules: rules{{Limit: hourly("item", 1, ""), Routes: []string{"/items/{id}"}}}}, `
			200 192.0.2.1 GET /items/1
			429 192.0.2.1 GET /items%2F1
			429 192.0.2.1 GET /items/a%2Fb`},
		"plans, of which an unknown one is the first": {httplimit.Config{Rules: rules{
			{Limit: hourly("free", 1, "user"), Plans: []string{"free"}}, {Limit: hourly("paid", 2, "user"), Plans: []string{"pro", "team"}},
		}}, `
			200 192.0.2.1 GET /?user=ann&plan=free
			429 192.0.2.1 GET /?user=ann&plan=gold
			200 192.0.2.1 GET /?user=bob&plan=pro
			200 192.0.2.1 GET /?user=bob&plan=team
			429 192.0.2.1 GET /?user=bob&plan=pro`},
		"allow-lists": {httplimit.Config{
			Rules: rules{{Limit: hourly("all", 1, "")}}, Allow: []string{"198.51.100.0/24", "2001:db8::1"},
			AllowIf: func(r *http.Request) bool { return r.Method == http.MethodOptions },
		}, `
			200 198.51.100.7 GET /
			200 [2001:db8::1] GET /
			200 192.0.2.1 OPTIONS /
			200 192.0.2.1 GET /
			429 [2001:db8::2] GET /`},
		"a fallback answers": {httplimit.Config{Rules: rules{{Limit: hourly("all", 1, "")}}, Fallback: http.RedirectHandler("/later", http.StatusFound)}, `
			200 192.0.2.1 GET /
			302 192.0.2.1 GET /`},
		"a delay has a bound": {httplimit.Config{Delay: time.Minute, Rules: rules{{Limit: throttle.Limit{Name: "pace", Rate: "5/s"}}, {Limit: hourly("all", 3, "")}}}, `
			200 192.0.2.1 GET /
			200 192.0.2.1 GET /
			200 192.0.2.1 GET /
			429 192.0.2.1 GET /`},
		"a slot is free for the next request": {httplimit.Config{Rules: rules{{InFlight: semaphore.Limit{Name: "one", Slots: 1}}}}, `
			200 192.0.2.1 GET /
			200 192.0.2.1 GET /`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := open(t, redistest.New(t), test.config).Wrap(site())
			for line := range strings.Lines(strings.TrimSpace(test.script)) {
				want, request, _ := strings.Cut(strings.TrimSpace(line), " ")
				if got := strconv.Itoa(send(h, request).Code); got != want {
					t.Errorf("%s: got %s, want %s", request, got, want)
				}
			}
		})
	}
}

func TestRequestsInFlight(t *testing.T) {
	limiter := open(t, redistest.New(t), httplimit.Config{Rules: rules{
		{InFlight: semaphore.Limit{Name: "busy", Slots: 1, Per: "user", Lease: time.Minute}}, {Limit: hourly("all", 3, "")},
	}})
	h := limiter.Wrap(site())
	func() {
		defer func() { _ = recover() }()
		send(limiter.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			if w := send(h, "192.0.2.1 GET /?user=ann"); w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") != "1" {
				t.Errorf("a second request: %d %v", w.Code, w.Header())
			}
			panic(http.ErrAbortHandler)
		})), "192.0.2.1 GET /?user=ann")
	}()
	for range 2 { // the refusal spent no permit, and the panic kept no slot
		if w := send(h, "192.0.2.1 GET /?user=ann"); w.Code != http.StatusOK {
			t.Errorf("afterwards: %d %v", w.Code, w.Header())
		}
	}
}

func TestHeadersAndKeys(t *testing.T) {
	rdb, _ := redistest.Frozen(t)
	h := open(t, rdb, httplimit.Config{Rules: rules{
		{Limit: throttle.Limit{Name: `日 "quota"`, Quota: "1000/day"}},
		{Limit: throttle.Limit{Name: "api/user", Quota: "2/m", Per: "user"}},
		{InFlight: semaphore.Limit{Name: "busy", Slots: 50}},
	}}).Wrap(site())
	for i, want := range []string{`"api/user";r=1;t=60 2 1 `, `"api/user";r=0;t=60 2 0 `, `"api/user";r=0;t=60 2 0 60`} {
		header := send(h, "192.0.2.1 GET /?user="+strings.Repeat("x", 100_000)).Header()
		got := fmt.Sprintf("%s %s %s %s", header.Get("RateLimit"), header.Get("X-RateLimit-Limit"), header.Get("X-RateLimit-Remaining"), header.Get("Retry-After"))
		policy := `"%E6%97%A5%20%22quota%22";q=1000;w=86400, "api/user";q=2;w=60, "busy";q=50;qu="concurrent-requests"`
		reset, _ := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
		if got != want || header.Get("RateLimit-Policy") != policy || time.Until(time.Unix(reset, 0)).Round(time.Minute) != time.Minute {
			t.Errorf("request %d: %v", i, header)
		}
	}
	for _, key := range rdb.Keys(t.Context(), "*").Val() {
		if !strings.HasPrefix(key, "sluice:") || len(key) > 200 || rdb.TTL(t.Context(), key).Val() <= 0 {
			t.Errorf("the key %.200q lacks a prefix or an expiry, or is long", key)
		}
	}
}

func TestRefusalsAreCountedByRuleAndLoggedBySample(t *testing.T) {
	rdb, registry := redistest.New(t), prometheus.NewRegistry()
	var log bytes.Buffer
	config := httplimit.Config{Metrics: registry, Logger: slog.New(slog.NewTextHandler(&log, nil)), Rules: rules{
		{Limit: hourly("enforced", 5, "user")}, {Limit: hourly("tried", 2, "user"), DryRun: true},
	}}
	open(t, rdb, config) // a second limiter shares the registry
	h, began, served := open(t, rdb, config).Wrap(site()), time.Now(), 0
	for range 1000 {
		if send(h, "192.0.2.1 GET /?user=secret").Code == http.StatusOK {
			served++
		}
	}
	if lines, most := strings.Count(log.String(), "\n"), 2*(1+int(time.Since(began).Seconds())); served != 5 || lines < 2 || lines > most || strings.Contains(log.String(), "secret") {
		t.Errorf("%d served; log:\n%s", served, &log)
	}
	text := send(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), "192.0.2.1 GET /metrics").Body.Bytes()
	for _, want := range []string{`"allowed",rule="enforced"} 5`, `"refused",rule="enforced"} 995`, `"allowed",rule="tried"} 2`, `"would_refuse",rule="tried"} 3`} {
		if !bytes.Contains(text, []byte(want+"\n")) {
			t.Errorf("no %s in:\n%s", want, text)
		}
	}
}

func TestWithoutRedis(t *testing.T) {
	server := redistest.Real(t)
	server.Kill()
	for want, outage := range map[string]throttle.Outage{"503 503 503 ": {}, "200 200 429 ": throttle.Local(0.5), "200 200 200 ": throttle.AllowAll()} {
		h := open(t, server.Client(), httplimit.Config{Timeout: 50 * time.Millisecond, Outage: outage, Rules: rules{
			{Limit: hourly("ip", 4, "ip")}, {InFlight: semaphore.Limit{Name: "busy", Slots: 2}},
		}}).Wrap(site())
		var got string
		for range 3 {
			w := send(h, "192.0.2.1 GET /")
			body, _ := io.ReadAll(w.Body)
			if got += fmt.Sprint(w.Code, " "); bytes.Contains(body, []byte(server.Addr)) || (w.Code != http.StatusOK && w.Header().Get("Retry-After") == "") {
				t.Errorf("%v\n%s", w.Header(), body)
			}
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheClientsAddress(t *testing.T) {
	rdb := redistest.New(t)
	for _, test := range []struct{ trusted, header, peer, value, want string }{
		{"", "", "192.0.2.1:1", "203.0.113.9", "192.0.2.1"},
		{"10.0.0.0/8", "", "192.0.2.1:1", "203.0.113.9", "192.0.2.1"},
		{"10.0.0.0/8", "", "10.0.0.1:1", "198.51.100.1, 203.0.113.9, 10.0.0.2", "203.0.113.9"},
		{"10.0.0.0/8", "", "10.0.0.1:1", "nonsense", "10.0.0.1"},
		{"10.0.0.0/8", "Forwarded", "10.0.0.1:1", `for="[2001:db8::7]:99"`, "2001:db8::7"},
		{"10.0.0.0/8", "x-real-ip", "10.0.0.1:1", "203.0.113.9", "203.0.113.9"},
		{"unix", "", "@", "203.0.113.9", "203.0.113.9"},
	} {
		limiter := open(t, rdb, httplimit.Config{Rules: rules{{Limit: hourly("ip", 1, "ip")}}, TrustedProxies: strings.Fields(test.trusted), ProxyHeader: test.header})
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr = test.peer
		r.Header.Set(cmp.Or(test.header, "X-Forwarded-For"), test.value)
		if got := limiter.ClientIP(r).String(); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestBadConfigsNameTheField(t *testing.T) {
	rdb, good := redistest.New(t), httplimit.Rule{Limit: hourly("a", 1, "")}
	for want, c := range map[string]httplimit.Config{
		"Rules: give at least one":            {},
		"rules[1]: give either":               {Rules: rules{good, {}}},
		`rules[1]: limit "a" is given twice`:  {Rules: rules{good, good}},
		`per: nothing reads "user"`:           {Rules: rules{{Limit: hourly("a", 1, "user")}}},
		"set Config.Plan":                     {Rules: rules{{Limit: good.Limit, Plans: []string{"free"}}}},
		`routes: "post /login" would`:         {Rules: rules{{Limit: good.Limit, Routes: []string{"post /login"}}}},
		`routes: "POST/login" would`:          {Rules: rules{{Limit: good.Limit, Routes: []string{"POST/login"}}}},
		`routes: "/users/:id" would`:          {Rules: rules{{Limit: good.Limit, Routes: []string{"/users/:id"}}}},
		`routes: "/files/*" would`:            {Rules: rules{{Limit: good.Limit, Routes: []string{"/files/*"}}}},
		"rules[0]: routes:":                   {Rules: rules{{Limit: good.Limit, Routes: []string{"login"}}}},
		"Allow: ":                             {Rules: rules{good}, Allow: []string{"10.0.0/8"}},
		"list the TrustedProxies":             {Rules: rules{good}, ProxyHeader: "X-Real-IP"},
		"outage: a share of 4 is out of rang": {Rules: rules{good}, Outage: throttle.Local(4)},
	} {
		if _, err := httplimit.New(rdb, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
