package server_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/server"
)

func TestRoutesAndTheToken(t *testing.T) {
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "jobs_total"}))
	away := errors.New("no answer from 127.0.0.1:6379")

	for _, c := range []struct {
		token, path, authorization string
		health                     error
		status                     int
		body                       string
	}{
		{"", "/healthz", "", nil, 200, "ok"},
		{"", "/healthz", "", away, 503, "6379"},
		{"", "/metrics", "", nil, 200, "jobs_total 0"},
		{"", "/other", "", nil, 404, ""},
		{"secret", "/healthz", "", nil, 200, "ok"},
		{"secret", "/healthz", "", away, 503, "send the token"},
		{"secret", "/healthz", "Bearer secret", away, 503, "6379"},
		{"secret", "/metrics", "", nil, 401, "Bearer"},
		{"secret", "/metrics", "Bearer wrong", nil, 401, "Bearer"},
		{"secret", "/metrics", "Basic secret", nil, 401, "Bearer"},
		{"secret", "/metrics", "bearer secret", nil, 200, "jobs_total 0"},
	} {
		req, reply := httptest.NewRequest(http.MethodGet, c.path, nil), httptest.NewRecorder()
		req.Host, req.RemoteAddr = "127.0.0.1:8080", "127.0.0.1:50000"
		req.Header.Set("Authorization", c.authorization)
		server.Handler(server.Config{
			Token: c.token, Health: func() error { return c.health }, Metrics: metrics, API: http.NotFoundHandler(), Page: http.NotFoundHandler(),
		}).ServeHTTP(reply, req)
		if reply.Code != c.status || !strings.Contains(reply.Body.String(), c.body) {
			t.Errorf("%+v: got %d %q", c, reply.Code, reply.Body)
		}
	}
}
