package queue

import (
	"cmp"
	"context"
	"encoding/base64"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/store"
)

const (
	defaultPage = 50
	// maxPagesRead bounds the work of one call that finds few matches, to some 10,000 jobs.
	maxPagesRead = 100
)

// A Filter selects the jobs that match all of its fields that are set.
type Filter struct {
	ID   string `json:"id,omitempty"`
	Tag  string `json:"tag,omitempty"`
	Key  string `json:"key,omitempty"`
	Type string `json:"type,omitempty"`
	// State tells Archived (failed), Cancelled and Expired apart. Each call has its own default.
	State State `json:"state,omitempty"`
	// Before selects jobs that were archived before then.
	Before time.Time `json:"before,omitzero"`
}

// A Page is part of a list of jobs.
type Page struct {
	Jobs []JobInfo `json:"jobs"`
	// Next is the cursor of the next page, and empty at the end. A page may be short or
	// empty before the end, since one call looks at a bounded number of jobs.
	Next string `json:"next,omitempty"`
}

// placesOf lists where Redis keeps the jobs of each state.
var placesOf = map[State][]store.State{
	"":        {store.Active, store.Waiting, store.Pending, store.Retrying, store.Scheduled, store.Archived, store.Completed},
	Active:    {store.Active},
	Waiting:   {store.Waiting, store.Pending},
	Retrying:  {store.Retrying},
	Scheduled: {store.Scheduled},
	Archived:  {store.Archived},
	Cancelled: {store.Archived},
	Expired:   {store.Archived},
	Completed: {store.Completed},
}

// List returns up to limit jobs (50 for 0) that the filter selects, from the cursor on; the
// first cursor is empty. Jobs that have ended come newest first, and the others oldest first.
func (c *Client) List(ctx context.Context, queue string, f Filter, cursor string, limit int) (Page, error) {
	q, p, err := c.openFor(ctx, queue, f)
	if err != nil {
		return Page{}, err
	}
	if limit = cmp.Or(limit, defaultPage); limit < 0 || limit > MaxPage {
		return Page{}, badRequest("limit: %d is out of range: give a number from 1 to %d", limit, MaxPage)
	}
	result := Page{Jobs: []JobInfo{}}
	if f.ID != "" {
		jobs, err := f.byID(ctx, q, p)
		for _, job := range jobs {
			result.Jobs = append(result.Jobs, infoOf(queue, f.ID, p, job, ListedBytes))
		}
		return result, err
	}
	places := placesOf[f.State]
	place, at, ok := readCursor(cursor, places)
	if !ok {
		return Page{}, badRequest("cursor: it is not from this list: pass the last page's next, or none")
	}
	for range maxPagesRead {
		page, err := q.Page(ctx, places[place], at, places[place] == store.Archived || places[place] == store.Completed)
		if err != nil {
			return Page{}, redisError(queue, err)
		}
		for _, job := range page.Jobs {
			if f.has(p, job.Job) {
				if len(result.Jobs) == limit {
					result.Next = writeCursor(place, at)
					return result, nil
				}
				result.Jobs = append(result.Jobs, infoOf(queue, job.Task.Id, p, job.Job, ListedBytes))
			}
			at = job.Cursor
		}
		if at = page.Next; at == "" {
			if place++; place == len(places) {
				return result, nil
			}
		}
	}
	result.Next = writeCursor(place, at)
	return result, nil
}

func writeCursor(place int, at string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(strconv.Itoa(place) + " " + at))
}

func readCursor(cursor string, places []store.State) (place int, at string, ok bool) {
	if cursor == "" {
		return 0, "", true
	}
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	number, at, _ := strings.Cut(string(text), " ")
	place, notNumber := strconv.Atoi(number)
	return place, at, err == nil && notNumber == nil && place >= 0 && place < len(places) && store.IsCursor(places[place], at)
}

// openFor opens a queue, and refuses a filter that could never match in it.
func (c *Client) openFor(ctx context.Context, queue string, f Filter) (*store.Queue, *store.Policy, error) {
	q, p, err := c.open(ctx, queue)
	switch {
	case err != nil:
	case placesOf[f.State] == nil:
		err = badRequest("state: %q is unknown: use waiting, scheduled, retry, active, archived, cancelled, expired or completed", f.State)
	case strings.Contains(f.Tag, ","):
		err = badRequest("tag: %q has a comma: give one tag", f.Tag)
	case !utf8.ValidString(f.Tag + f.Key + f.Type):
		err = badRequest("tag, key or type: give UTF-8 text")
	case f.Key != "" && p.Key == "":
		err = noKey(queue)
	}
	return q, p, err
}

func (f Filter) match() store.Match { return store.Match{Tag: f.Tag, Key: f.Key, Type: f.Type} }

func (f Filter) has(p *store.Policy, job store.Job) bool {
	return (f.State == "" || f.State == stateOf(job)) && f.match().Has(p, job.Task) &&
		(f.Before.IsZero() || (job.State == store.Archived && job.Time.Before(f.Before)))
}

// byID returns the job that the filter names, if it is stored and selected.
func (f Filter) byID(ctx context.Context, q *store.Queue, p *store.Policy) ([]store.Job, error) {
	job, err := q.Job(ctx, f.ID)
	if err != nil {
		return nil, redisError(q.Name(), err)
	}
	if job.Task == nil || !f.has(p, job) {
		return nil, nil
	}
	return []store.Job{job}, nil
}

func infoOf(queue, id string, p *store.Policy, job store.Job, maxBytes int) JobInfo {
	s := statusOf(queue, id, job)
	info := JobInfo{
		ID: id, Queue: queue, State: s.State, Type: s.Type, Tags: s.Tags, Headers: s.Headers, Progress: s.Progress,
		Payload: contentOf(s.Payload, maxBytes), Result: contentOf(s.Result, maxBytes), Retried: s.Retried, Error: s.Error,
		Due: s.Due, WaitingSince: s.WaitingSince,
	}
	if task := job.Task; task != nil {
		at := p.Place(task)
		info.Key, info.Priority, info.Cost, info.Deadline, info.MaxRetry = at.Key, at.Priority, at.Cost, store.Deadline(task), p.MaxRetry(task)
		if job.State == store.Archived {
			info.EndedAt = job.Time
		} else if job.State == store.Completed && task.CompletedAt > 0 {
			info.EndedAt = time.Unix(task.CompletedAt, 0)
		}
	}
	return info
}

func contentOf(data []byte, maxBytes int) Content {
	head := data[:min(len(data), maxBytes)]
	if utf8.Valid(data) {
		return Content{Text: strings.ToValidUTF8(string(head), ""), Size: len(data)}
	}
	return Content{Binary: head, Size: len(data)}
}
