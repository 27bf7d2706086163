package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/span"
	"github.com/sluice/sluice/queue"
)

// A control is a change to a queue, a limit or a key, as flags give it.
type control struct {
	queue.Target
	size   int
	length span.Flag
	clear  bool
}

// command runs change, which returns what it has done.
func (c *control) command(o *options, use, short string, change func(context.Context, *operation) (string, error)) *cobra.Command {
	cmd := o.operation(&cobra.Command{Use: use, Short: short}, func(ctx context.Context, op *operation) error {
		done, err := change(ctx, op)
		if err != nil {
			return err
		}
		result := struct {
			Done  string `json:"done"`
			Queue string `json:"queue"`
			queue.Target
		}{done, op.queue, c.Target}
		return show(op, result, func(t table) {
			target := []string{fmt.Sprintf("Queue %q", op.queue)}
			if c.Limit != "" {
				target = append(target, fmt.Sprintf("limit %q", c.Limit))
			}
			for _, key := range c.Key {
				target = append(target, fmt.Sprintf("key %q", key))
			}
			t.row(strings.Join(target, ", ") + ": " + done)
		})
	})
	cmd.Flags().StringArrayVar(&c.Key, "key", nil, "only this `key`; repeat it for a limit per several fields")
	return cmd
}

func pauseCommand(o *options) *cobra.Command {
	var c control
	return c.command(o, "pause --queue NAME [--key KEY]", "Stop the starts of a queue or a key", func(ctx context.Context, op *operation) (string, error) {
		if len(c.Key) == 0 {
			return "paused", op.client.Pause(ctx, op.queue)
		}
		for _, key := range c.Key {
			if err := op.client.PauseKey(ctx, op.queue, key); err != nil {
				return "", err
			}
		}
		return "paused", nil
	})
}

func resumeCommand(o *options) *cobra.Command {
	var c control
	return c.command(o, "resume --queue NAME [--key KEY]", "End a pause", func(ctx context.Context, op *operation) (string, error) {
		if len(c.Key) == 0 {
			return "resumed", op.client.Resume(ctx, op.queue)
		}
		done := "not paused"
		for _, key := range c.Key {
			switch wasPaused, err := op.client.ResumeKey(ctx, op.queue, key); {
			case err != nil:
				return "", err
			case wasPaused:
				done = "resumed"
			default:
				fmt.Fprintf(op.notes, "Key %q was not paused; worker status --queue %s lists those that are.\n", key, op.queue)
			}
		}
		return done, nil
	})
}

func (c *control) addLimitFlags(cmd *cobra.Command, length, setter string) *cobra.Command {
	cmd.Flags().StringVar(&c.Limit, "limit", "", "`name` of the limit")
	cmd.Flags().Var(&c.length, "for", length)
	cmd.Flags().BoolVar(&c.clear, "clear", false, "remove it")
	cmd.MarkFlagsOneRequired(setter, "clear")
	cmd.MarkFlagsMutuallyExclusive(setter, "clear")
	return cmd
}

func overrideCommand(o *options) *cobra.Command {
	var c control
	cmd := c.command(o, "override --queue NAME --limit NAME [--key KEY] (--size N [--for TIME] | --clear)", "Give a limit another size",
		func(ctx context.Context, op *operation) (string, error) {
			if c.clear {
				return "override cleared", op.client.ClearOverride(ctx, op.queue, c.Target)
			}
			done := fmt.Sprintf("size %d until cleared", c.size)
			if c.length.Duration > 0 {
				done = fmt.Sprintf("size %d for %s", c.size, c.length)
			}
			return done, op.client.Override(ctx, op.queue, c.Target, c.size, c.length.Duration)
		})
	cmd.Flags().IntVar(&c.size, "size", 0, "the count per period, or the `number` of slots; 0 closes the limit")
	return c.addLimitFlags(cmd, "end the override after this `time`", "size")
}

func slowDownCommand(o *options) *cobra.Command {
	var c control
	cmd := c.command(o, "slow-down --queue NAME [--limit NAME] [--key KEY] (--for TIME | --clear)", "Hold a queue, a key or a limit for a time",
		func(ctx context.Context, op *operation) (string, error) {
			if c.clear {
				return "slow-down cleared", op.client.ClearSlowDown(ctx, op.queue, c.Target)
			}
			return "held for " + c.length.String(), op.client.SlowDown(ctx, op.queue, c.Target, c.length.Duration)
		})
	return c.addLimitFlags(cmd, "hold for this `time`, such as 10m", "for")
}

func resetBreakerCommand(o *options) *cobra.Command {
	var c control
	return c.command(o, "reset-breaker --queue NAME [--key KEY]", "Close the breaker of a queue or a key",
		func(ctx context.Context, op *operation) (string, error) {
			return "breaker closed", op.client.ResetBreaker(ctx, op.queue, c.Target)
		})
}
