package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/dashboard"
	"github.com/sluice/sluice/httpapi"
	"github.com/sluice/sluice/internal/connect"
	"github.com/sluice/sluice/internal/httphandler"
	"github.com/sluice/sluice/internal/server"
	"github.com/sluice/sluice/worker"
)

func (o *options) run(cmd *cobra.Command) error {
	log, err := o.logger()
	if err != nil {
		return err
	}
	connect.LogTo(log)
	cfg, err := o.load()
	if err != nil {
		return err
	}
	if err := cfg.CheckHandlers(); err != nil {
		return fmt.Errorf("%s: %w", o.path, err)
	}
	return run(cmd.Context(), cfg, log)
}

// run runs the worker and its HTTP server until ctx ends and the worker has drained.
func run(ctx context.Context, cfg config.Config, log *slog.Logger) error {
	rdb, disconnect, err := config.Connect(ctx, cfg.Redis)
	if err != nil {
		if ctx.Err() != nil {
			return nil // told to stop before there was anything to drain
		}
		return err
	}
	defer disconnect()
	if client, ok := rdb.(*redis.Client); ok && cfg.Redis == config.Embedded {
		log.Warn("embedded Redis loses its jobs when this process ends", "redis", "redis://"+client.Options().Addr)
	}

	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	cfg.Worker.Logger, cfg.Worker.Metrics = log, metrics
	w, err := worker.New(rdb, cfg.Worker)
	if err != nil {
		return err
	}
	for name, handler := range cfg.Handlers {
		w.HandleQueue(name, httphandler.New(handler.HTTP).Handle)
	}

	// The server outlasts ctx, so that a draining worker can still be watched.
	group, ctx := errgroup.WithContext(ctx)
	working, stopped := context.WithCancel(context.WithoutCancel(ctx))
	defer stopped()
	if cfg.Listen != "" {
		listener, err := net.Listen("tcp", cfg.Listen)
		if err != nil {
			return fmt.Errorf(`%w; choose another address with --listen, or --listen "" for none`, err)
		}
		routes, err := newRoutes(rdb, cfg, w, metrics)
		if err != nil {
			return err
		}
		log.Info("listening", "url", "http://"+listener.Addr().String())
		group.Go(func() error { return server.Serve(working, listener, routes, log) })
	}
	group.Go(func() error {
		defer stopped()
		return w.Run(ctx)
	})
	select {
	case <-w.Ready():
		log.Info("ready", "queues", len(cfg.Worker.Queues))
		<-ctx.Done()
		log.Info("stopping: running jobs may finish; a second signal ends the process at once")
	case <-working.Done():
	}
	return group.Wait()
}

func newRoutes(rdb redis.UniversalClient, cfg config.Config, w *worker.Worker, metrics prometheus.Gatherer) (http.Handler, error) {
	var queues []string // which take jobs even before the worker has published them
	for _, q := range cfg.Worker.Queues {
		queues = append(queues, q.Name)
	}
	api, err := httpapi.New(rdb, httpapi.Config{Token: cfg.Token, Producers: cfg.Producers, Queues: queues})
	if err != nil {
		return nil, err
	}
	return server.Handler(server.Config{
		Token: cfg.Token, Started: w.Ready(), Health: w.Health, Metrics: metrics, API: api, Page: dashboard.Handler(),
	}), nil
}
