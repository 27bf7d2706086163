// Worker runs the queues of a configuration file, posting each job to its
// queue's HTTP endpoint as the limits allow.
package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/connect"
)

func main() {
	var o options
	root := &cobra.Command{
		Use:   "worker --config FILE",
		Short: "Run the queues of a configuration file",
		Long: `Worker posts each job to its queue's HTTP endpoint as the limits allow.
It runs until SIGINT or SIGTERM, lets running jobs finish, and exits 0.`,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.settings.StringVarP(&o.path, "config", "c", os.Getenv("SLUICE_CONFIG"), "configuration `file`; overrides SLUICE_CONFIG")
	config.AddFlags(&o.settings)
	root.Flags().AddFlagSet(&o.settings)
	root.Flags().TextVar(&o.logLevel, "log-level", slog.LevelInfo, "least `level` to log: debug, info, warn or error")
	root.Flags().StringVar(&o.logFormat, "log-format", "text", "`format` of the log: text or json")
	root.AddCommand(demoCommand(), checkCommand(&o), releaseCommand(&o),
		statusCommand(&o), jobCommand(&o), listCommand(&o), cancelCommand(&o), retryCommand(&o), deleteCommand(&o),
		pauseCommand(&o), resumeCommand(&o), overrideCommand(&o), slowDownCommand(&o), resetBreakerCommand(&o))
	// A job's W3C trace context passes from its producer to its endpoint.
	otel.SetTextMapPropagator(propagation.TraceContext{})
	connect.LogTo(slog.New(slog.DiscardHandler)) // until a run has its own log
	cli.Main(root)
}

// options are the worker's own flags, of which other commands take some.
type options struct {
	settings  pflag.FlagSet // --config, and the flags that override the file
	path      string
	logLevel  slog.Level
	logFormat string
}

func (o *options) load() (config.Config, error) {
	if o.path == "" {
		return config.Config{}, errors.New("name a configuration file with --config FILE; see worker --help")
	}
	return config.LoadWithFlags(o.path, &o.settings)
}

func (o *options) logger() (*slog.Logger, error) {
	level := &slog.HandlerOptions{Level: o.logLevel}
	switch o.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, level)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, level)), nil
	default:
		return nil, fmt.Errorf("--log-format: %q is not a format: use text or json", o.logFormat)
	}
}
