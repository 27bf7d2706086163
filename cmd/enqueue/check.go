package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/sluice/sluice/internal/jobfile"
	"github.com/sluice/sluice/internal/store"
)

// checkInput reads in the background, so that ctx can end a wait on a pipe.
func (c *command) checkInput(ctx context.Context, t *target, input *os.File, reading jobfile.Options, into *spool) error {
	progress := &bar{label: "checking"}
	if info, err := input.Stat(); err == nil && info.Mode().IsRegular() {
		progress.total = info.Size()
	}
	defer progress.show()()
	result := make(chan error, 1)
	go func() { result <- c.checkRows(t, io.TeeReader(input, progress), reading, into, progress) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// checkRows spools the rows after those to skip, or says which is the first that the queue would refuse.
func (c *command) checkRows(t *target, input io.Reader, reading jobfile.Options, into *spool, progress *bar) error {
	repeats, err := newRepeatFinder()
	if err != nil {
		return err
	}
	defer repeats.discard()
	column, readID := c.file.idColumn, store.FieldReader(c.file.idColumn)
	var line int
	for row, err := range jobfile.Read(input, reading) {
		if err != nil {
			return err
		}
		sharesLine := row.Line == line // as in an array that a program wrote
		line = row.Line
		refuse := func(err error) error {
			if sharesLine {
				return fmt.Errorf("line %d, job %d of the array: %w", line, progress.jobs.Load(), err)
			}
			return fmt.Errorf("line %d: %w", line, err)
		}
		if progress.jobs.Add(1) <= int64(c.file.skip) {
			continue
		}
		j := job{payload: row.Payload}
		if column != "" {
			id, _ := readID(row.Payload)
			if strings.TrimSpace(id) == "" {
				return refuse(fmt.Errorf("it has no %q to take the id from: add that field as text or a number", column))
			}
			j.id = c.file.idPrefix + id
			if err := repeats.add(id, row.Line); err != nil {
				return err
			}
		}
		if err := t.check(t.request(j)); err != nil {
			return refuse(err)
		}
		if err := into.add(j); err != nil {
			return err
		}
	}
	repeat, original, err := repeats.first()
	switch rows := int(progress.jobs.Load()); {
	case err != nil:
		return err
	case repeat > 0:
		return fmt.Errorf("line %d: its %q is the same as on line %d: give each job an id of its own, or remove one of the rows", repeat, column, original)
	case c.file.skip > rows:
		return fmt.Errorf("--skip %d is more than its %s", c.file.skip, jobs(rows))
	}
	return noRoomOnDisk(into.writer.Flush())
}
