package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/jobfile"
	"github.com/sluice/sluice/queue"
)

// enqueueFile checks the whole input, and only then enqueues it.
func (c *command) enqueueFile(cmd *cobra.Command, t *target, reading jobfile.Options) error {
	input, name := os.Stdin, "standard input"
	if c.file.path != "-" {
		file, err := os.Open(c.file.path)
		if err != nil {
			return err
		}
		defer file.Close()
		input, name = file, c.file.path
	}
	checked, err := newSpool()
	if err != nil {
		return err
	}
	defer checked.discard()

	ctx := cmd.Context()
	reading.Fields, reading.Note = c.fields(t), func(text string) { note(cmd.ErrOrStderr(), name+": "+text) }
	var known int
	if err = c.checkInput(ctx, t, input, reading, checked); err == nil {
		known, err = t.checkRoom(ctx, checked, c.file.idColumn != "", c.dryRun)
	}
	if err != nil {
		return fmt.Errorf("%s: %w; nothing was enqueued", name, err)
	}
	if checked.jobs == 0 && c.file.skip == 0 {
		reading.Note("it holds no jobs; check that the export worked")
	}
	if c.dryRun {
		fmt.Fprintf(cmd.OutOrStdout(), "checked %s%s; enqueued none\n", jobs(checked.jobs), counted(", and would skip", known))
		return nil
	}
	progress := &bar{label: "enqueueing", total: int64(checked.jobs)}
	erase := progress.show()
	added, skipped, err := t.send(ctx, checked, progress)
	if erase(); err != nil {
		return fmt.Errorf("%s: stopped after %d of %s: %w; %s", name, added+skipped, jobs(checked.jobs), err, c.howToResume(ctx, err, added))
	}
	fmt.Fprintf(cmd.OutOrStdout(), "enqueued %s%s\n", jobs(added), counted("; skipped", skipped))
	return nil
}

func counted(verb string, known int) string {
	if known == 0 {
		return ""
	}
	return fmt.Sprintf("%s %d whose id the queue knows already", verb, known)
}

// fields returns the fields that every row must have.
func (c *command) fields(t *target) []string {
	fields := slices.DeleteFunc(t.policy.Needs(t.jobType), func(field string) bool {
		return slices.ContainsFunc(c.job.headers, func(header string) bool { return strings.HasPrefix(header, field+"=") })
	})
	if c.file.idColumn == "" {
		return fields
	}
	// The column may be one that the queue reads too, under another spelling.
	if i := slices.IndexFunc(fields, func(field string) bool { return jobfile.SameName(field, c.file.idColumn) }); i >= 0 {
		c.file.idColumn = fields[i]
	}
	return append(fields, c.file.idColumn)
}

func (c *command) howToResume(ctx context.Context, err error, added int) string {
	if c.file.idColumn != "" {
		return "to enqueue the rest, run this again within 24 hours"
	}
	how := fmt.Sprintf("to enqueue the rest, run this again with --skip %d", c.file.skip+added)
	for _, certain := range []error{context.Cause(ctx), queue.ErrFull, queue.ErrInvalid} {
		if errors.Is(err, certain) {
			return how
		}
	}
	return how + ", but Redis may have taken the next few hundred without its answer arriving"
}

func jobs(n int) string {
	if n == 1 {
		return "1 job"
	}
	return fmt.Sprintf("%d jobs", n)
}
