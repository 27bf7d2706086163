package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/worker"
)

func releaseCommand(o *options) *cobra.Command {
	return o.operation(&cobra.Command{
		Use:   "release --queue NAME",
		Short: "Hand a queue and its backlog back to stock asynq",
		Long: `Release turns a queue's waiting jobs into pending asynq tasks, in order, and removes
its limits. Stop the queue's workers first. It is safe to run again.`,
	}, func(ctx context.Context, op *operation) error {
		n, err := worker.Release(ctx, op.rdb, op.queue)
		if err != nil {
			return err
		}
		return show(op, map[string]int{"jobs": n}, func(t table) {
			t.row(fmt.Sprintf("Queue %q is a stock asynq queue, without limits; waiting jobs made pending: %d", op.queue, n))
		})
	})
}
