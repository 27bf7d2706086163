package sdktest

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/httplimit"
	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/semaphore"
	"github.com/sluice/sluice/throttle"
)

// A mount serves GET /users/{id} and /orders/{id} behind a limiter, as docs/httplimit.md says to.
type mount func(*httplimit.Limiter, http.HandlerFunc) http.Handler

var mounts = map[string]mount{
	"chi Use": func(l *httplimit.Limiter, serve http.HandlerFunc) http.Handler {
		r := chi.NewRouter()
		r.Use(l.Wrap)
		r.Get("/users/{id}", serve)
		r.Get("/orders/{id}", serve)
		return r
	},
	"chi With": func(l *httplimit.Limiter, serve http.HandlerFunc) http.Handler {
		r := chi.NewRouter()
		r.With(l.Wrap).Get("/users/{id}", serve)
		r.With(l.Wrap).Get("/orders/{id}", serve)
		return r
	},
	"echo": func(l *httplimit.Limiter, serve http.HandlerFunc) http.Handler {
		e := echo.New()
		e.Use(echo.WrapMiddleware(l.Wrap))
		e.GET("/users/:id", echo.WrapHandler(serve))
		e.GET("/orders/:id", echo.WrapHandler(serve))
		return e
	},
	"gin": func(l *httplimit.Limiter, serve http.HandlerFunc) http.Handler {
		engine := gin.New()
		engine.GET("/users/:id", gin.WrapF(serve))
		engine.GET("/orders/:id", gin.WrapF(serve))
		return l.Wrap(engine)
	},
}

func init() { gin.SetMode(gin.TestMode) }

func (m mount) under(t *testing.T, rule httplimit.Rule, serve http.HandlerFunc) http.Handler {
	t.Parallel()
	return m(expect.Value(httplimit.New(redistest.New(t), httplimit.Config{
		Rules: []httplimit.Rule{rule}, Timeout: 10 * time.Second, Logger: slog.New(slog.DiscardHandler),
	}))(t), serve)
}

func wantStatus(t *testing.T, h http.Handler, path string, want int) {
	t.Helper()
	reply := httptest.NewRecorder()
	h.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	if retry := reply.Header().Get("Retry-After"); reply.Code != want || (retry != "") != (want == http.StatusTooManyRequests) {
		t.Errorf("%s: %d with Retry-After %q, want %d", path, reply.Code, retry, want)
	}
}

func accept(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) }

var oncePerRoute = throttle.Limit{Name: "once", Window: "1/h", Per: "route"}

func TestRoutesConfineARuleUnderEveryRouter(t *testing.T) {
	for name, m := range mounts {
		t.Run(name, func(t *testing.T) {
			h := m.under(t, httplimit.Rule{Limit: oncePerRoute, Routes: []string{"GET /users/{id}"}}, accept)
			wantStatus(t, h, "/users/1", http.StatusAccepted)
			wantStatus(t, h, "/users/2", http.StatusTooManyRequests)
			wantStatus(t, h, "/orders/1", http.StatusAccepted)
			wantStatus(t, h, "/orders/1", http.StatusAccepted)
		})
	}
}

func TestWithoutRoutesOnlySomeRoutersTellThePattern(t *testing.T) {
	for name, second := range map[string]int{
		"chi With": http.StatusAccepted, "echo": http.StatusTooManyRequests,
		"chi Use": http.StatusTooManyRequests, "gin": http.StatusTooManyRequests,
	} {
		t.Run(name, func(t *testing.T) {
			h := mounts[name].under(t, httplimit.Rule{Limit: oncePerRoute}, accept)
			wantStatus(t, h, "/users/1", http.StatusAccepted)
			wantStatus(t, h, "/users/2", http.StatusTooManyRequests)
			wantStatus(t, h, "/orders/1", second)
		})
	}
}

func TestASlotIsHeldWhileARoutersHandlerRuns(t *testing.T) {
	for name, m := range mounts {
		t.Run(name, func(t *testing.T) {
			var h http.Handler
			h = m.under(t, httplimit.Rule{InFlight: semaphore.Limit{Name: "busy", Slots: 1}}, func(w http.ResponseWriter, r *http.Request) {
				if strings.HasPrefix(r.URL.Path, "/users/") {
					wantStatus(t, h, "/orders/1", http.StatusTooManyRequests)
				}
				accept(w, r)
			})
			wantStatus(t, h, "/users/1", http.StatusAccepted)
			wantStatus(t, h, "/orders/1", http.StatusAccepted)
		})
	}
}
