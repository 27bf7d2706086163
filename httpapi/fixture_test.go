package httpapi

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/workertest"
	"github.com/sluice/sluice/worker"
)

const sms = "/v1/queues/sms"

type fixture struct {
	*testing.T
	api   *API
	rdb   *redis.Client
	token string
}

// serve returns the API of a queue sms. With a handler, a worker runs it; otherwise one did.
func serve(t *testing.T, q worker.Queue, handler worker.Handler) fixture {
	t.Helper()
	rdb := redistest.New(t)
	q.Name = "sms"
	w, err := worker.New(rdb, worker.Config{Queues: []worker.Queue{q}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	if handler == nil {
		w.HandleQueue("sms", succeed)
	} else {
		w.HandleQueue("sms", handler)
	}
	if stop := workertest.Start(t, w); handler == nil {
		stop()
	}
	api, err := New(rdb, Config{Token: "admin", Producers: []Producer{{Token: "shop", Queues: []string{"sms"}}, {Token: "other", Queues: []string{"mail"}}}})
	if err != nil {
		t.Fatal(err)
	}
	return fixture{t, api, rdb, "admin"}
}

func (f fixture) as(token string) fixture {
	f.token = token
	return f
}

type answer struct {
	gjson.Result
	status int
	header http.Header
}

// send makes a request such as "GET /v1/queues", and holds the answer to the OpenAPI document.
func (f fixture) send(line, body string, headers ...string) answer {
	f.Helper()
	method, path, _ := strings.Cut(line, " ")
	req, recorder := httptest.NewRequestWithContext(f.Context(), method, path, strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Authorization", "Bearer "+f.token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	f.api.ServeHTTP(recorder, req)
	for _, r := range f.api.routes() {
		if r.method == method && r.path == req.Pattern {
			f.checkDescribed(r, body, recorder)
		}
	}
	return answer{gjson.Parse(recorder.Body.String()), recorder.Code, recorder.Header()}
}

func (f fixture) checkDescribed(r route, body string, got *httptest.ResponseRecorder) {
	f.Helper()
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	check := func(content map[string]*huma.MediaType, text string) {
		var value any
		var result huma.ValidateResult
		if err := json.Unmarshal([]byte(text), &value); err != nil || content == nil {
			f.Fatalf("%s: %.100q is not described: %v", r.name, text, err)
		}
		huma.Validate(schemas, content["application/json"].Schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, value, &result)
		if len(result.Errors) > 0 {
			f.Errorf("%s: %.300s differs from the document: %v", r.name, text, result.Errors)
		}
	}
	op := r.describe(schemas)
	response := op.Responses[strconv.Itoa(got.Code)]
	if response == nil {
		f.Fatalf("%s: the document has no status %d: %s", r.name, got.Code, got.Body)
	}
	if got.Code != http.StatusNoContent {
		check(response.Content, got.Body.String())
	}
	if got.Code == r.status && body != "" && r.name != "enqueueBatch" {
		check(op.RequestBody.Content, strings.TrimPrefix(body, "\uFEFF"))
	}
}

// want is send with a check of the status, and of pairs of a path into the answer and its value.
func (f fixture) want(status int, line, body string, fields ...string) answer {
	f.Helper()
	got := f.send(line, body)
	if got.status != status {
		f.Fatalf("%s %.100s: got %d %.300s, want %d", line, body, got.status, got.Raw, status)
	}
	for i := 0; i < len(fields); i += 2 {
		if value := got.Get(fields[i]).String(); value != fields[i+1] {
			f.Errorf("%s %.100s: %s is %.100q, want %.100q, in %.500s", line, body, fields[i], value, fields[i+1], got.Raw)
		}
	}
	return got
}
