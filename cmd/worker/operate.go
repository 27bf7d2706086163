package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/queue"
)

// An operation is one run of a command that reads or changes a queue.
type operation struct {
	rdb    redis.UniversalClient
	client *queue.Client
	queue  string
	args   []string
	asJSON bool
	out    io.Writer
	notes  io.Writer
}

// operation gives a command the flags that all operations have, and runs it on a connection.
func (o *options) operation(cmd *cobra.Command, run func(context.Context, *operation) error) *cobra.Command {
	var op operation
	cmd.Flags().AddFlag(o.settings.Lookup("config"))
	cmd.Flags().AddFlag(o.settings.Lookup("redis"))
	cmd.Flags().StringVarP(&op.queue, "queue", "q", "", "`name` of the queue")
	cmd.Flags().BoolVar(&op.asJSON, "json", false, "print JSON")
	takes := cmd.Args
	if takes == nil {
		takes = cobra.NoArgs
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if takes(cmd, args) != nil {
			return fmt.Errorf("got the arguments %q: write %s", args, cmd.UseLine())
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		// An unset shell variable must not change what a command touches.
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			list, repeats := flag.Value.(pflag.SliceValue)
			if flag.Value.String() == "" || repeats && slices.Contains(list.GetSlice(), "") {
				err = fmt.Errorf("--%s is empty: give a value, or leave the flag out", flag.Name)
			}
		})
		if err == nil && op.queue == "" && cmd.Name() != "status" {
			err = errors.New("name the queue with --queue NAME")
		}
		if err != nil {
			return err
		}
		setting, err := config.LoadRedis(o.path, &o.settings)
		if err != nil {
			return err
		}
		if setting == config.Embedded {
			return errors.New("embedded Redis lives inside a worker: pass the URL that the worker logs as --redis URL")
		}
		rdb, disconnect, err := config.Connect(cmd.Context(), setting)
		if err != nil {
			return err
		}
		defer disconnect()
		op.rdb, op.client, op.args = rdb, queue.NewClient(rdb), args
		op.out, op.notes = cmd.OutOrStdout(), cmd.ErrOrStderr()
		return run(cmd.Context(), &op)
	}
	return cmd
}
