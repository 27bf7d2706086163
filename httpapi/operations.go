package httpapi

import (
	"context"
	"errors"

	"github.com/sluice/sluice/queue"
)

type queueList struct {
	Queues []queue.Overview `json:"queues"`
}

func (a *API) overviews(c call, _ *none) (queueList, error) {
	names, err := a.client.Queues(c.Context())
	out := queueList{Queues: make([]queue.Overview, 0, len(names))}
	for overview, err := range a.client.Overviews(c.Context(), names) {
		if errors.Is(err, queue.ErrNoQueue) {
			continue // it was deleted meanwhile
		} else if err != nil {
			return out, err
		}
		out.Queues = append(out.Queues, overview)
	}
	return out, err
}

func (a *API) overview(c call, _ *none) (queue.Overview, error) {
	return a.client.Overview(c.Context(), c.queue)
}

type workerList struct {
	Workers []queue.WorkerInfo `json:"workers"`
}

func (a *API) workers(c call, _ *none) (workerList, error) {
	workers, err := a.client.Workers(c.Context())
	return workerList{append([]queue.WorkerInfo{}, workers...)}, err
}

// A selection picks the jobs that match all of its fields.
type selection struct {
	ID     word    `json:"id,omitempty"`
	Tag    word    `json:"tag,omitempty"`
	Key    word    `json:"key,omitempty"`
	Type   word    `json:"type,omitempty"`
	State  word    `json:"state,omitempty" doc:"waiting, scheduled, retry, active, completed, archived, cancelled or expired."`
	Before instant `json:"before,omitzero" doc:"Archived before this time."`
}

func (s selection) filter() queue.Filter {
	return queue.Filter{
		ID: string(s.ID), Tag: string(s.Tag), Key: string(s.Key), Type: string(s.Type),
		State: queue.State(s.State), Before: s.Before.time,
	}
}

type listing struct {
	selection
	Cursor string `json:"cursor,omitempty" doc:"The next of the page before."`
	Limit  number `json:"limit,omitempty" doc:"Up to 1000. The default is 50."`
}

func (a *API) list(c call, in *listing) (queue.Page, error) {
	return a.client.List(c.Context(), c.queue, in.filter(), in.Cursor, int(in.Limit))
}

type change struct {
	selection
	All          bool `json:"all,omitempty" doc:"Confirms that an empty selection is meant."`
	DryRun       bool `json:"dry_run,omitempty" doc:"Counts the jobs, and changes nothing."`
	DropDeadline bool `json:"drop_deadline,omitempty" doc:"Lets a retry take jobs whose deadline has passed."`
}

func inBulk(apply func(context.Context, string, queue.Bulk) (queue.Tally, error)) func(call, *change) (queue.Tally, error) {
	return func(c call, in *change) (queue.Tally, error) {
		return apply(c.Context(), c.queue, queue.Bulk{Filter: in.filter(), All: in.All, DryRun: in.DryRun, DropDeadline: in.DropDeadline})
	}
}

type scope struct {
	Key word `json:"key,omitempty" doc:"Without it, the whole queue."`
}

func (a *API) pause(c call, in *scope) (none, error) {
	if in.Key == "" {
		return none{}, a.client.Pause(c.Context(), c.queue)
	}
	return none{}, a.client.PauseKey(c.Context(), c.queue, string(in.Key))
}

type resumed struct {
	WasPaused *bool `json:"was_paused,omitempty" doc:"Given for a key. False may mean that it is mistyped."`
}

func (a *API) resume(c call, in *scope) (resumed, error) {
	if in.Key == "" {
		return resumed{}, a.client.Resume(c.Context(), c.queue)
	}
	wasPaused, err := a.client.ResumeKey(c.Context(), c.queue, string(in.Key))
	return resumed{&wasPaused}, err
}

type subject struct {
	Limit word   `json:"limit,omitempty" doc:"Without it, the queue itself or one of its keys."`
	Key   []text `json:"key,omitempty" doc:"A value for each field that the limit is counted per."`
}

func (s subject) target() queue.Target {
	return queue.Target{Limit: string(s.Limit), Key: stringsOf(s.Key)}
}

func onTarget(apply func(context.Context, string, queue.Target) error) func(call, *subject) (none, error) {
	return func(c call, in *subject) (none, error) { return none{}, apply(c.Context(), c.queue, in.target()) }
}

type override struct {
	subject
	Size *int     `json:"size" nullable:"false" doc:"The count or the number of slots. 0 closes the limit."`
	For  duration `json:"for,omitzero" doc:"Without it, until it is cleared."`
}

func (a *API) override(c call, in *override) (none, error) {
	if in.Size == nil {
		return none{}, invalid.at("size", "size is missing: give the count or the number of slots to allow")
	}
	return none{}, a.client.Override(c.Context(), c.queue, in.target(), *in.Size, in.For.Duration)
}

type slowDown struct {
	subject
	For duration `json:"for"`
}

func (a *API) slowDown(c call, in *slowDown) (none, error) {
	if in.For.Duration == 0 {
		return none{}, invalid.at("for", `for is missing: give a length of time, such as "30s"`)
	}
	return none{}, a.client.SlowDown(c.Context(), c.queue, in.target(), in.For.Duration)
}
