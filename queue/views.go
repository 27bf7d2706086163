package queue

import "time"

// A Cause is the kind of thing that keeps a job from starting.
type Cause string

// The causes.
const (
	ByLimit    Cause = "limit"
	BySlowDown Cause = "slow_down"
	ByBreaker  Cause = "breaker"
	ByPause    Cause = "pause"
	ByStandBy  Cause = "stand_by"  // stock asynq servers have the queue
	ByNoWorker Cause = "no_worker" // no live worker handles the queue
	ByWorkers  Cause = "workers"   // no limit binds: the job waits for a free handler
	BySchedule Cause = "schedule"  // the job is delayed, or waits for its retry
)

// A Wait says what holds a job or a queue. It is empty if nothing waits.
type Wait struct {
	Cause Cause `json:"cause,omitempty"`
	// WaitingOn is the limit's name if the cause is a limit, and otherwise the cause.
	WaitingOn string `json:"waiting_on,omitempty"`
	// Reason says it in a sentence, which may quote keys.
	Reason string `json:"reason,omitempty"`
}

// A JobInfo describes a job to an operator. Of one that is remembered only by its id,
// it has the ID, Queue and State.
type JobInfo struct {
	ID       string            `json:"id"`
	Queue    string            `json:"queue"`
	State    State             `json:"state"`
	Type     string            `json:"type,omitempty"`
	Key      string            `json:"key,omitempty"`
	Priority int               `json:"priority,omitempty"`
	Cost     int               `json:"cost,omitempty"`
	Tags     []string          `json:"tags,omitempty"`
	Headers  map[string]string `json:"headers,omitempty"`
	Payload  Content           `json:"payload,omitzero"`
	Result   Content           `json:"result,omitzero"`
	Progress Progress          `json:"progress,omitzero"`
	Retried  int               `json:"retried"`
	MaxRetry int               `json:"max_retry"`
	// Error is that of the last failed attempt, or says why the job was archived.
	Error string `json:"error,omitempty"`

	Due          time.Time `json:"due,omitzero"`
	WaitingSince time.Time `json:"waiting_since,omitzero"`
	EndedAt      time.Time `json:"ended_at,omitzero"`
	Deadline     time.Time `json:"deadline,omitzero"`

	// Only [Client.Explain] fills the rest.
	Wait
	// Place counts from 1 among the waiting jobs of the same key and priority, leaving out
	// those that have stepped aside for a limit on another value than this job's.
	Place int `json:"place,omitempty"`
	// Ahead estimates how many of the queue's waiting jobs start before this one.
	Ahead int `json:"ahead,omitempty"`
	// ETA is the estimated start, if no further jobs come. It is zero if there is no
	// telling, as in a pause.
	ETA time.Time `json:"eta,omitzero"`
}

// Content is a payload or a result. Lists have only its first [ListedBytes].
type Content struct {
	// Text holds UTF-8, and Binary anything else.
	Text   string `json:"text,omitempty"`
	Binary []byte `json:"base64,omitempty"`
	// Size is that of the whole, in bytes.
	Size int `json:"size"`
}

// An Overview describes a queue at one moment.
type Overview struct {
	Queue string `json:"queue"`
	// Time is Redis's. Divide the growth of Starts by that of Time for a rate.
	Time time.Time `json:"time"`
	// KeyField is the field whose values take turns, if any.
	KeyField string `json:"key_field,omitempty"`
	Counts   Counts `json:"counts"`
	// Starts counts the handlers that all workers have ever started, and StartedCost sums their cost.
	Starts      int64 `json:"starts"`
	StartedCost int64 `json:"started_cost"`
	// Processed counts the attempts that ended, and Failed those of them that failed.
	Processed int64 `json:"processed"`
	Failed    int64 `json:"failed"`
	// BacklogSeconds is how long the oldest waiting job has waited.
	BacklogSeconds float64 `json:"backlog_seconds"`
	Paused         bool    `json:"paused"`
	// Workers counts the live processes that handle the queue, and Handlers their concurrency.
	Workers  int `json:"workers"`
	Handlers int `json:"handlers"`
	// Wait is what binds the queue now.
	Wait
	// EmptyAt estimates when the last job that waits now will start. It is zero if none
	// waits, or if there is no telling.
	EmptyAt time.Time `json:"empty_at,omitzero"`

	Limits []LimitInfo `json:"limits"`
	// Keys are the ten busiest. Among very many keys they are found by sampling.
	Keys []KeyInfo `json:"keys"`
	// These four list up to [MaxListed] entries each.
	PausedKeys []string     `json:"paused_keys"`
	Overrides  []Adjustment `json:"overrides"`
	Holds      []Adjustment `json:"holds"`
	Breakers   []Breaker    `json:"breakers"`
	// Cancelling lists the calls of [Client.CancelAll] that are under way.
	Cancelling []Filter `json:"cancelling"`
}

// Counts are a queue's jobs by state.
type Counts struct {
	Waiting   int `json:"waiting"`
	Scheduled int `json:"scheduled"`
	Retrying  int `json:"retry"`
	Active    int `json:"active"`
	// Archived includes cancelled and expired jobs.
	Archived int `json:"archived"`
	// Completed counts only jobs that are being kept.
	Completed int `json:"completed"`
}

// A LimitInfo describes one of a queue's limits.
type LimitInfo struct {
	// Name is bare for the queue's own limits, and "queue/name" for another queue's.
	Name string `json:"name"`
	// Kind is rate, window, buckets, quota, slots or switch.
	Kind string `json:"kind"`
	// Allows says what the config allows, in words.
	Allows string   `json:"allows"`
	Per    []string `json:"per,omitempty"`
	Types  []string `json:"types,omitempty"`
	// Size is the count or the number of slots in force. With Per, it is that of a key
	// without a size of its own.
	Size          int     `json:"size"`
	PeriodSeconds float64 `json:"period_seconds,omitempty"`
	// PerSecond is Size over the period.
	PerSecond float64 `json:"per_second,omitempty"`
	// Room is the cost that fits now: the quota left, or the free slots. With Per it is nil.
	Room *int `json:"room,omitempty"`
	// FullAt is when all room will be back, such as the end of a quota's period.
	FullAt time.Time `json:"full_at,omitzero"`
	// InUse counts the slots that are taken, over all keys.
	InUse int `json:"in_use"`
	// Binding marks the limit that sets the queue's pace.
	Binding bool `json:"binding"`
	// Pace is the share of Size that an adaptive rate without Per allows now, and otherwise 1.
	Pace float64 `json:"pace"`
}

// A Breaker describes a circuit breaker that is not closed.
type Breaker struct {
	// Queue marks the whole queue's breaker. Any other is Key's.
	Queue bool   `json:"queue"`
	Key   string `json:"key,omitempty"`
	// State is "open" or "ramping", and Since when that began.
	State     string    `json:"state"`
	Since     time.Time `json:"since"`
	NextProbe time.Time `json:"next_probe,omitzero"`
	// Failures counts the jobs that have failed since the last success.
	Failures int `json:"failures"`
}

// A KeyInfo describes one key of a queue.
type KeyInfo struct {
	Key     string `json:"key"`
	Waiting int    `json:"waiting"`
	// Slots and SlotsInUse are those of the tightest slot limit on the key, if there is one.
	Slots      int  `json:"slots,omitempty"`
	SlotsInUse int  `json:"slots_in_use"`
	Paused     bool `json:"paused"`
	Wait
}

// An Adjustment is an override or a slow-down that is in force.
type Adjustment struct {
	Target
	// Size is an override's.
	Size int `json:"size"`
	// Until is zero if it lasts until it is cleared.
	Until time.Time `json:"until,omitzero"`
}

// A WorkerInfo describes a live process.
type WorkerInfo struct {
	ID          string    `json:"id"`
	Host        string    `json:"host"`
	PID         int       `json:"pid"`
	Started     time.Time `json:"started"`
	Queues      []string  `json:"queues"`
	Concurrency int       `json:"concurrency"`
	Running     int       `json:"running"`
	// Stock marks an asynq server, which heeds no limit.
	Stock bool `json:"stock"`
}

// Bounds on what is listed.
const (
	MaxListed   = 100  // paused keys, overrides and holds in an overview
	MaxPage     = 1000 // jobs in a page
	ListedBytes = 1024 // of each payload in a page
)
