package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/queue"
)

type status struct {
	Queues  []queue.Overview   `json:"queues"`
	Workers []queue.WorkerInfo `json:"workers"`
}

func statusCommand(o *options) *cobra.Command {
	return o.operation(&cobra.Command{
		Use:   "status [--queue NAME]",
		Short: "Show what each queue holds, what binds it, and when it will be empty",
		Long:  "Status lists the queues and the workers. With --queue it shows that queue's limits, keys, overrides and holds.",
	}, func(ctx context.Context, op *operation) (err error) {
		s, names := status{Queues: []queue.Overview{}}, []string{op.queue}
		if op.queue == "" {
			if names, err = op.client.Queues(ctx); err != nil {
				return err
			}
		}
		for overview, err := range op.client.Overviews(ctx, names) {
			if err != nil {
				return err
			}
			s.Queues = append(s.Queues, overview)
		}
		if s.Workers, err = op.client.Workers(ctx); err != nil {
			return err
		}
		return show(op, s, func(t table) {
			if t.queues(s.Queues); op.queue != "" {
				t.limits(s.Queues[0])
				t.changes(s.Queues[0])
			}
			t.workers(s.Workers)
		})
	})
}

func (t table) queues(all []queue.Overview) {
	t.row("QUEUE", "WAITING", "ACTIVE", "SCHEDULED", "RETRY", "ARCHIVED", "OLDEST", "EMPTY IN", "WAITING ON")
	for _, o := range all {
		n, oldest, empty := o.Counts, "-", "-"
		if n.Waiting > 0 {
			oldest, empty = time.Duration(o.BacklogSeconds*float64(time.Second)).Round(time.Second).String(), "unknown"
		}
		if !o.EmptyAt.IsZero() {
			empty = o.EmptyAt.Sub(o.Time).Round(time.Second).String()
		}
		t.row(o.Queue, strconv.Itoa(n.Waiting), strconv.Itoa(n.Active), strconv.Itoa(n.Scheduled), strconv.Itoa(n.Retrying),
			strconv.Itoa(n.Archived), oldest, empty, cmp.Or(o.WaitingOn, "-"))
	}
}

func (t table) limits(o queue.Overview) {
	if o.Reason != "" {
		t.heading(1, o.Reason)
	}
	t.heading(len(o.Limits), "LIMIT", "SIZE", "ROOM", "ALLOWS")
	for _, l := range o.Limits {
		room := "-"
		if l.Room != nil {
			room = strconv.Itoa(*l.Room)
		}
		t.row(l.Name, strconv.Itoa(l.Size), room, l.Allows)
	}
	t.heading(len(o.Keys), "KEY", "WAITING", "SLOTS", "WAITING ON")
	for _, k := range o.Keys {
		slots := "-"
		if k.Slots > 0 {
			slots = fmt.Sprintf("%d of %d", k.SlotsInUse, k.Slots)
		}
		t.row(k.Key, strconv.Itoa(k.Waiting), slots, cmp.Or(k.WaitingOn, "-"))
	}
}

func (t table) changes(o queue.Overview) {
	t.heading(len(o.PausedKeys)+len(o.Overrides)+len(o.Holds)+len(o.Breakers)+len(o.Cancelling), "IN FORCE", "LIMIT", "KEY", "UNTIL")
	row := func(what string, a queue.Adjustment, until string) {
		t.row(what, cmp.Or(a.Limit, "-"), cmp.Or(strings.Join(a.Key, ", "), "-"), cmp.Or(moment(a.Until), until))
	}
	onKey := func(key string) queue.Adjustment { return queue.Adjustment{Target: queue.Target{Key: []string{key}}} }
	for _, key := range o.PausedKeys {
		row("pause", onKey(key), "resumed")
	}
	for _, a := range o.Overrides {
		row("size "+strconv.Itoa(a.Size), a, "cleared")
	}
	for _, a := range o.Holds {
		row("slow-down", a, "cleared")
	}
	for _, b := range o.Breakers {
		row("breaker "+b.State, onKey(b.Key), "calls succeed")
	}
	for _, f := range o.Cancelling {
		row(strings.TrimSpace("cancel "+f.Tag+" "+f.Type), onKey(f.Key), "done")
	}
}

func (t table) workers(all []queue.WorkerInfo) {
	t.heading(len(all), "WORKER", "PID", "RUNNING", "UP", "QUEUES")
	for _, w := range all {
		if w.Stock {
			w.Host += " (stock asynq)"
		}
		t.row(w.Host, strconv.Itoa(w.PID), fmt.Sprintf("%d of %d", w.Running, w.Concurrency),
			time.Since(w.Started).Round(time.Second).String(), strings.Join(w.Queues, ", "))
	}
}
