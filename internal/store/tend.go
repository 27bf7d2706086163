package store

import (
	"context"
	"strings"
	"time"
)

var tendScript = load("tend.lua")

// A Tender is one worker's presence on a queue. It is not safe for concurrent use.
type Tender struct {
	queue    *Queue
	worker   string
	proposal *Proposal
	appeared int64 // when the proposal was first seen

	retired string // the index being deleted
	cursor  uint64
}

// Tended is the result of [Tender.Tend].
type Tended struct {
	// Now is Redis's time.
	Now time.Time
	// Version is that of the policy in force.
	Version string
	// Elected says that the worker's proposal should be published in its place.
	Elected bool
	// More says that housekeeping is left, so the next call should come at once.
	More bool
	// Tripped says that [Queue.Breakers] may have some to list.
	Tripped bool
	// Workers counts the live ones with the same proposal, this one included.
	Workers int
}

// Tender returns the presence of the named worker, which stands for the proposal.
func (q *Queue) Tender(worker string, proposal *Proposal) *Tender {
	return &Tender{queue: q, worker: worker, proposal: proposal}
}

// Tend shows the worker as alive for the given time, and does a bounded share of the
// housekeeping: retention, deadlines, and repairs to the index.
func (t *Tender) Tend(ctx context.Context, alive time.Duration) (Tended, error) {
	r := t.queue.run(ctx, tendScript, t.worker, t.proposal.digest, t.appeared, alive.Microseconds(), Format)
	result := Tended{Now: r.Time(), Version: r.Text(), Elected: r.Bool()}
	appeared, more, retired := r.Int(), r.Bool(), r.Text()
	if result.Tripped, result.Workers = r.Bool(), int(r.Int()); r.Err() != nil {
		return Tended{}, r.Err()
	}
	t.appeared, result.More = appeared, more || retired != ""
	if t.retired == "" {
		t.retired = retired
	}
	return result, t.deleteRetired(ctx)
}

// Withdraw ends the worker's presence, so that another policy may take over at once.
func (t *Tender) Withdraw(ctx context.Context) error {
	return t.queue.rdb.ZRem(ctx, t.queue.own+"workers:"+t.proposal.digest, t.worker).Err()
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// deleteRetired deletes the next few keys of an index that is no longer in use.
func (t *Tender) deleteRetired(ctx context.Context) error {
	if t.retired == "" {
		return nil
	}
	q := t.queue
	node, err := q.node(ctx)
	if err != nil {
		return err
	}
	keys, cursor, err := node.Scan(ctx, t.cursor, globEscaper.Replace(q.own)+"x"+t.retired+":*", 1000).Result()
	if err == nil && len(keys) > 0 {
		err = q.rdb.Unlink(ctx, keys...).Err()
	}
	if err != nil {
		return err
	}
	if t.cursor = cursor; cursor == 0 {
		err = q.rdb.SRem(ctx, q.own+"retired", t.retired).Err()
		t.retired = ""
	}
	return err
}
