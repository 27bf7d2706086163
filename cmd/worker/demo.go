package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/connect"
	"github.com/sluice/sluice/internal/demo"
	"github.com/sluice/sluice/internal/embedded"
	"github.com/sluice/sluice/internal/server"
	"github.com/sluice/sluice/queue"
)

const demoWelcome = `Sluice is running four queues on embedded Redis, against a stand-in provider.

Watch them at http://%s/

Add a job from another terminal:

  go run ./cmd/enqueue --redis %s --queue sms --type send --retention 1h '{"tenant":"you","text":"Hello"}'

Outside a checkout, write enqueue in place of go run ./cmd/enqueue.
Ctrl-C ends the demo. It keeps nothing.
`

func demoCommand() *cobra.Command {
	var listen, token string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show the dashboard under live load, with nothing to install",
		Long: `Demo runs four busy queues on embedded Redis, against a stand-in provider on this machine.
It reads no configuration file or SLUICE_ variable.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			address, err := demoAddress(listen, cmd.Flags().Changed("listen"), token)
			if err != nil {
				return err
			}
			return runDemo(cmd.Context(), address, token, cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:8080", "`host:port` of the dashboard")
	cmd.Flags().StringVar(&token, "token", "", "bearer `token` that the dashboard asks for")
	return cmd
}

// demoAddress returns a free address: the wanted one or, unless the user chose that, any on loopback.
func demoAddress(wanted string, chosen bool, token string) (string, error) {
	host, _, err := net.SplitHostPort(wanted)
	if err != nil {
		return "", fmt.Errorf("--listen: %q is not host:port: give one such as 127.0.0.1:8080", wanted)
	}
	if token == "" && !access.Loopback(host) {
		return "", errors.New("--listen: other machines could reach this address: add --token, or use 127.0.0.1")
	}
	listener, err := net.Listen("tcp", wanted)
	if err != nil && !chosen {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return "", fmt.Errorf("%w; choose another address with --listen, or leave it out for a free one", err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return net.JoinHostPort(cmp.Or(host, "0.0.0.0"), port), listener.Close()
}

func runDemo(ctx context.Context, listen, token string, out io.Writer) error {
	// The provider's refusals are part of the show, and a log of them would bury the welcome.
	log := slog.New(slog.DiscardHandler)
	connect.LogTo(log)
	redis, err := embedded.Start()
	if err != nil {
		return err
	}
	defer redis.Close()
	redisURL := "redis://" + redis.Addr()
	rdb, disconnect, err := config.Connect(context.WithoutCancel(ctx), redisURL)
	if err != nil {
		return err
	}
	defer disconnect()
	provider, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	cfg := demo.Config("http://" + provider.Addr().String())
	cfg.Redis, cfg.Listen, cfg.Token = redisURL, listen, token

	jobs := queue.NewClient(rdb)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(ctx, provider, demo.Provider(jobs), log) })
	group.Go(func() error { return run(ctx, cfg, log) })
	group.Go(func() error {
		return demo.Load(ctx, jobs, func() { fmt.Fprintf(out, demoWelcome, listen, redisURL) })
	})
	return group.Wait()
}
