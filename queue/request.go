package queue

import (
	"fmt"

	"github.com/sluice/sluice/internal/preview"
	"github.com/sluice/sluice/internal/store"
)

// A Request is a job to enqueue. [Kind.Request] makes one from typed arguments.
type Request struct {
	Type    string
	Payload []byte
	Options []Option

	err error // from encoding the payload
}

// A draft is a request on its way to Redis.
type draft struct {
	store.Entry
	queue *store.Queue
	err   error // why it was not enqueued

	unconfirmed error // why replicas may lack it, if it was
}

// draft checks all that does not depend on the queue's policy.
func (r Request) draft(q *store.Queue) *draft {
	d := &draft{queue: q}
	d.Task = &store.Task{Type: r.Type, Payload: r.Payload, Queue: q.Name(), QueueRetry: true}
	if d.err = r.apply(d); d.Task.Id == "" {
		d.Task.Id = store.NewID()
	}
	if d.Task.Timeout == 0 && d.Task.Deadline == 0 {
		store.SetTimeout(d.Task, store.DefaultTimeout)
	}
	return d
}

func (r Request) apply(d *draft) error {
	if r.err != nil {
		return invalid("payload: %v", r.err)
	}
	if len(r.Payload) > MaxPayload {
		return fmt.Errorf("%w: the payload has %d bytes, and the limit is 1 MiB: store the data elsewhere and enqueue a reference",
			ErrTooLarge, len(r.Payload))
	}
	if err := checkName("type", r.Type); err != nil {
		return err
	}
	for _, option := range r.Options {
		if err := option(d); err != nil {
			return err
		}
	}
	if size := d.size() - len(r.Payload); size > MaxHeaders {
		return fmt.Errorf("%w: headers and tags have %d bytes, and the limit is 64 KiB: move data to the payload", ErrTooLarge, size)
	}
	return nil
}

func (d *draft) size() int {
	size := len(d.Task.Payload)
	for name, value := range d.Task.Headers {
		size += len(name) + len(value)
	}
	return size
}

// fit checks the draft against a policy, and encodes it for that.
func (d *draft) fit(p *store.Policy) error {
	if d.PreparedFor(p) {
		return nil
	}
	at := p.Place(d.Task)
	if err := d.check(p, at); err != nil {
		return err
	}
	return d.Prepare(p, at)
}

func (d *draft) check(p *store.Policy, at store.Placement) error {
	if at.Missing != "" {
		return invalid("queue %q limits jobs by %q: add that field to the payload as text or a number, or set a header of that name",
			d.queue.Name(), at.Missing)
	}
	if p.Ordered && d.Task.Headers[store.PriorityHeader] != "" {
		return invalid("priority: queue %q keeps strict order: leave the priority out", d.queue.Name())
	}
	if err := p.CheckCost(at); err != nil {
		return invalid("cost: %v", err)
	}
	return nil
}

func init() {
	preview.Request = func(r any, q *store.Queue, p *store.Policy) (*store.Entry, error) {
		d := r.(Request).draft(q)
		if d.err != nil {
			return nil, d.err
		}
		return &d.Entry, d.fit(p)
	}
}
