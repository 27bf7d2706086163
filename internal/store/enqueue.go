package store

import (
	"context"
	"crypto/rand"
	"encoding/base32"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
)

var enqueueScript = load("enqueue.lua")

// Bounds on one call, which keep its script to a few milliseconds.
const (
	MaxEnqueueJobs  = 200
	MaxEnqueueBytes = 1 << 20 // the job that crosses it still goes along
)

// A Verdict says what became of a job that was offered to a queue.
type Verdict byte

// The verdicts, as enqueue.lua writes them.
const (
	Added     Verdict = 'a'
	IDKnown   Verdict = 'k'
	NotUnique Verdict = 'u'
	Full      Verdict = 'f'
	KeyFull   Verdict = 'p'
)

// An Entry is a job to be enqueued.
type Entry struct {
	Task *Task
	// The job is due after Delay on Redis's clock, and not before At.
	Delay time.Duration
	At    time.Time
	// UniqueFor is how long the lock at Task.UniqueKey lasts once the job is due.
	UniqueFor time.Duration

	policy *Policy
	args   []any
}

// Prepare encodes the entry for the given policy. [Producer.Enqueue] needs that done.
func (e *Entry) Prepare(p *Policy, at Placement) error {
	if e.Task.QueueRetry {
		e.Task.Retry = int32(p.Retry.Max) //nolint:gosec // the config bounds it
	}
	msg, err := proto.Marshal(e.Task)
	if err != nil {
		return err
	}
	e.policy, e.args = p, make([]any, 0, 5)
	if e.Task.ChosenId {
		e.args = append(e.args, "i")
	}
	if e.Delay > 0 || !e.At.IsZero() {
		e.args = append(e.args, "d", e.Delay.Microseconds(), max(e.At.UnixMicro(), 0))
	}
	if e.Task.UniqueKey != "" {
		e.args = append(e.args, "u", e.Task.UniqueKey, e.UniqueFor.Microseconds())
	}
	e.args = append(e.args, at.lane(), e.Task.Id, msg, at.ticket(e.Task))
	return nil
}

// PreparedFor reports whether the entry was last prepared for this policy.
func (e *Entry) PreparedFor(p *Policy) bool { return e.policy == p }

// A Producer numbers its calls, so that Redis can tell one that is sent twice.
// It makes one call at a time.
type Producer struct {
	// Replication, if set, makes each call wait for replicas.
	Replication Replication

	queue  *Queue
	id     string
	serial int64
}

// Producer returns a new producer for the queue.
func (q *Queue) Producer() *Producer { return &Producer{queue: q, id: NewID()} }

// Enqueue offers prepared entries in order, and returns a verdict for each or, with
// stopAtRefusal, for each up to the first that is refused. Only [ErrNotReplicated]
// comes with verdicts.
func (p *Producer) Enqueue(ctx context.Context, policy *Policy, entries []*Entry, stopAtRefusal bool) ([]Verdict, error) {
	p.serial++
	args := append(make([]any, 0, 7+5*len(entries)), p.id, p.serial, policy.Version, policy.Capacity, policy.KeyCapacity, stopAtRefusal, policy.Ordered)
	for _, e := range entries {
		args = append(args, e.args...)
	}
	r, unconfirmed := p.queue.runReplicated(ctx, p.Replication, enqueueScript, args...)
	if err := readStatus(r); err != nil {
		return nil, err
	}
	verdicts := []Verdict(r.Text())
	if n := len(verdicts); n == 0 || n > len(entries) || (n < len(entries) && !stopAtRefusal) {
		return nil, fmt.Errorf("script answered for %d of %d jobs", n, len(entries))
	}
	return verdicts, unconfirmed
}

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// NewID returns 96 random bits as 20 characters. Redis holds a waiting job's id four
// times over, so its length counts.
func NewID() string {
	var bits [12]byte
	_, _ = rand.Read(bits[:]) // it never fails
	return idEncoding.EncodeToString(bits[:])
}
