// Package server is the worker command's HTTP server.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice/sluice/internal/access"
)

// Config is what the server serves.
type Config struct {
	// Token, unless empty, is the bearer token that every route but /healthz and /readyz requires.
	Token string
	// Started is closed once the worker has started. From then on it counts as alive.
	Started <-chan struct{}
	// Health returns why the worker cannot run jobs, or nil if it can.
	Health func() error
	// Metrics is served at /metrics.
	Metrics prometheus.Gatherer
	// API serves /v1/, and checks tokens itself.
	API http.Handler
	// Page serves the paths that nothing else has. It needs no token, so it
	// must hold no data: it fetches that from the API.
	Page http.Handler
}

// Handler returns the server's routes.
func Handler(c Config) http.Handler {
	s := routes{c, access.New(c.Token)}
	own := http.NewServeMux()
	own.HandleFunc("GET /healthz", s.healthz)
	own.HandleFunc("GET /readyz", s.readyz)
	own.Handle("GET /metrics", s.requireToken(promhttp.HandlerFor(c.Metrics, promhttp.HandlerOpts{})))
	own.Handle("GET /", c.Page)

	all := http.NewServeMux()
	all.Handle("/", s.refuseForeign(own))
	all.Handle("/v1/", c.API)
	return all
}

type routes struct {
	Config
	rules access.Rules
}

// refuseForeign keeps a server without a token to programs on this machine.
func (s routes) refuseForeign(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := s.rules.Identify(r); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// healthz does not depend on Redis: restarting a worker would not bring that back.
func (s routes) healthz(w http.ResponseWriter, r *http.Request) {
	select {
	case <-s.Started:
		fmt.Fprintln(w, "ok")
	default:
		s.readyz(w, r)
	}
}

func (s routes) readyz(w http.ResponseWriter, r *http.Request) {
	switch err := s.Health(); {
	case err == nil:
		fmt.Fprintln(w, "ok")
	case s.authorized(r):
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		http.Error(w, "unhealthy; send the token to see why", http.StatusServiceUnavailable)
	}
}

func (s routes) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.authorized(r) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="sluice"`)
			http.Error(w, "send the worker's token as Authorization: Bearer TOKEN", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s routes) authorized(r *http.Request) bool {
	caller, _ := s.rules.Identify(r)
	return caller.Admin
}

// Serve serves until ctx ends, and then gives requests in progress a moment to finish.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve HTTP: %w", err)
	case <-ctx.Done():
	}
	moment, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := server.Shutdown(moment); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
