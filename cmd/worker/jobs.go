package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/span"
	"github.com/sluice/sluice/queue"
)

func jobCommand(o *options) *cobra.Command {
	return o.operation(&cobra.Command{
		Use: "job ID --queue NAME", Short: "Show a job, why it waits, and when it should start", Args: cobra.ExactArgs(1),
	}, func(ctx context.Context, op *operation) error {
		job, err := op.client.Explain(ctx, op.queue, op.args[0])
		if err != nil {
			return err
		}
		return show(op, job, func(t table) { t.job(job) })
	})
}

func (t table) job(j queue.JobInfo) {
	t.field("id", j.ID)
	t.field("state", string(j.State))
	t.field("why", j.Reason)
	if j.Place > 0 {
		t.field("place", fmt.Sprintf("%d among the jobs of its key and priority", j.Place))
	}
	if j.Ahead > 0 {
		t.field("ahead", fmt.Sprintf("about %d jobs", j.Ahead))
	}
	t.field("starts", moment(j.ETA))
	t.field("due", moment(j.Due))
	t.field("waiting since", moment(j.WaitingSince))
	t.field("deadline", moment(j.Deadline))
	t.field("ended", moment(j.EndedAt))
	t.field("type", j.Type)
	t.field("key", j.Key)
	if j.Type != "" {
		t.field("retried", fmt.Sprintf("%d of %d times", j.Retried, j.MaxRetry))
	}
	t.field("error", j.Error)
	if j.Progress != (queue.Progress{}) {
		t.field("progress", fmt.Sprintf("%d of %d %s", j.Progress.Done, j.Progress.Total, j.Progress.Note))
	}
	for _, name := range slices.Sorted(maps.Keys(j.Headers)) {
		t.field("header", name+": "+j.Headers[name])
	}
	t.field("payload", contentText(j.Payload))
	t.field("result", contentText(j.Result))
}

func contentText(c queue.Content) string {
	if c.Binary != nil {
		return fmt.Sprintf("%d bytes that are not text; see --json", c.Size)
	}
	return c.Text
}

// A selection is a filter as flags give it.
type selection struct {
	queue.Bulk
	olderThan span.Flag
}

func (s *selection) addFlags(cmd *cobra.Command, states string) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVar(&s.ID, "id", "", "only the job with this `id`")
	flags.StringVar(&s.Tag, "tag", "", "only jobs with this `tag`")
	flags.StringVar(&s.Key, "key", "", "only jobs of this `key`")
	flags.StringVar(&s.Type, "type", "", "only jobs of this `type`")
	flags.StringVar((*string)(&s.State), "state", "", "only jobs in this `state`: "+states)
	if cmd.Name() != "cancel" {
		flags.Var(&s.olderThan, "older-than", "only jobs archived longer ago than this `time`, such as 30d")
	}
	cmd.PreRun = func(*cobra.Command, []string) {
		if s.olderThan.Duration > 0 {
			s.Before = time.Now().Add(-s.olderThan.Duration)
		}
	}
	return cmd
}

func listCommand(o *options) *cobra.Command {
	var s selection
	var limit int
	var page queue.Page
	cmd := o.operation(&cobra.Command{Use: "list --queue NAME", Short: "List jobs"}, func(ctx context.Context, op *operation) error {
		if limit < 1 {
			return fmt.Errorf("--limit: %d lists nothing: give 1 or more", limit)
		}
		page.Jobs = []queue.JobInfo{}
		for more := true; more; more = page.Next != "" && len(page.Jobs) < limit {
			next, err := op.client.List(ctx, op.queue, s.Filter, page.Next, min(limit-len(page.Jobs), queue.MaxPage))
			if err != nil {
				return err
			}
			page.Jobs, page.Next = append(page.Jobs, next.Jobs...), next.Next
		}
		if page.Next != "" && !op.asJSON {
			defer fmt.Fprintln(op.notes, "For more, add --cursor", page.Next)
		}
		return show(op, page, func(t table) {
			t.row("ID", "STATE", "TYPE", "KEY", "TAGS", "RETRIED", "ERROR")
			for _, j := range page.Jobs {
				t.row(j.ID, string(j.State), j.Type, cmp.Or(j.Key, "-"), cmp.Or(strings.Join(j.Tags, ","), "-"),
					strconv.Itoa(j.Retried), fmt.Sprintf("%.100s", j.Error))
			}
		})
	})
	cmd.Flags().IntVar(&limit, "limit", 50, "list at most this `number` of jobs")
	cmd.Flags().StringVar(&page.Next, "cursor", "", "go on from this `cursor` of an earlier list")
	return s.addFlags(cmd, "waiting, scheduled, retry, active, archived, cancelled, expired or completed")
}

func cancelCommand(o *options) *cobra.Command {
	return new(selection).command(o, &cobra.Command{
		Use: "cancel --queue NAME", Short: "Cancel unfinished jobs",
		Long: "Cancel stops the selected jobs' starts at once, and then archives them. If it is interrupted, a worker finishes it.",
	}, "waiting, scheduled, retry or active", "cancelled", (*queue.Client).CancelAll)
}

func retryCommand(o *options) *cobra.Command {
	var s selection
	cmd := s.command(o, &cobra.Command{
		Use: "retry --queue NAME", Short: "Run failed jobs again, with fresh attempts",
	}, "archived (the default), cancelled, expired, retry or scheduled", "retried", (*queue.Client).RetryAll)
	cmd.Flags().BoolVar(&s.DropDeadline, "drop-deadline", false, "also take jobs whose deadline has passed, and remove it")
	return cmd
}

func deleteCommand(o *options) *cobra.Command {
	return new(selection).command(o, &cobra.Command{
		Use: "delete --queue NAME", Short: "Delete archived jobs for good",
	}, "archived, cancelled or expired", "deleted", (*queue.Client).DeleteAll)
}

type bulkChange func(*queue.Client, context.Context, string, queue.Bulk) (queue.Tally, error)

func (s *selection) command(o *options, cmd *cobra.Command, states, done string, change bulkChange) *cobra.Command {
	cmd.Flags().BoolVar(&s.All, "all", false, "confirm that no filter is meant")
	cmd.Flags().BoolVar(&s.DryRun, "dry-run", false, "count the jobs, and change nothing")
	return o.operation(s.addFlags(cmd, states), func(ctx context.Context, op *operation) error {
		told := time.Now()
		s.Progress = func(t queue.Tally) {
			if time.Since(told) > 2*time.Second {
				told = time.Now()
				fmt.Fprintf(op.notes, "%d jobs so far\n", t.Jobs)
			}
		}
		tally, err := change(op.client, ctx, op.queue, s.Bulk)
		if err != nil && tally.Jobs > 0 {
			return fmt.Errorf("after %d jobs: %w", tally.Jobs, err)
		} else if err != nil {
			return err
		}
		if s.ID != "" && tally.Jobs == 0 { // a mistyped id must not look like success
			if _, err := op.client.Status(ctx, op.queue, s.ID); err != nil {
				return err
			}
		}
		return show(op, tally, func(t table) {
			if tally.DryRun {
				done = "that would be " + done
			}
			t.row(fmt.Sprintf("Jobs %s: %d", done, tally.Jobs))
			if tally.PastDeadline > 0 {
				t.row(fmt.Sprintf("Left alone, as their deadline has passed: %d; add --drop-deadline to run them all the same", tally.PastDeadline))
			}
			if tally.Duplicates > 0 {
				t.row(fmt.Sprintf("Left alone, as a unique job like them is unfinished: %d", tally.Duplicates))
			}
		})
	})
}
