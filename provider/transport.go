package provider

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/permit"
	"github.com/sluice/sluice/internal/running"
	"github.com/sluice/sluice/throttle"
)

const (
	// redisTimeout is how long a call waits for Redis before it fails unsent.
	redisTimeout = 2 * time.Second
	// A refusal that names no time holds its limits for defaultHold, and a spent quota
	// for no longer than quotaHold: the next call then probes it.
	defaultHold, quotaHold = time.Second, time.Minute
)

// A Transport is an [http.RoundTripper] that waits for rate limits and slots, which it
// shares with every process and queue on the same Redis. It holds a slot until the
// response's body is closed. When the provider says to slow down, it holds the limits
// that the call was charged under. It passes every response on as it came.
//
// If the request's context is a handler's, the job's own permit pays for its first call
// under each of the queue's limits, and its slot for one call at a time.
//
// A call that gets no permit fails with an [*Error], unsent. That wraps a
// [*throttle.RefusedError] if the permit would come after the request's deadline.
type Transport struct {
	config Config
	routes []route
	client *permit.Client
}

// NewTransport checks the config. It does not contact Redis.
func NewTransport(rdb redis.UniversalClient, c Config) (*Transport, error) {
	client, err := permit.New(rdb, permit.Options{Timeout: redisTimeout})
	if err != nil {
		return nil, err
	}
	if c.Base == nil {
		c.Base = &http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, TLSHandshakeTimeout: 10 * time.Second,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			MaxIdleConnsPerHost: 256, IdleConnTimeout: 90 * time.Second,
		}
	}
	routes, err := c.compile()
	if err != nil {
		return nil, err
	}
	return &Transport{config: c, routes: routes, client: client}, nil
}

// A charge is one limit of one call.
type charge struct {
	*applied
	value string
	own   *running.Permit // the job's, if that may pay
}

func (c charge) appendTo(charges []permit.Charge) []permit.Charge {
	for _, source := range c.sources {
		charges = append(charges, permit.Charge{Source: source, Value: c.value})
	}
	return charges
}

// RoundTrip waits until the request's limits allow it, and sends it.
func (t *Transport) RoundTrip(original *http.Request) (*http.Response, error) {
	req := original.WithContext(original.Context()) // a copy, as reading a key may replace the body
	charges, err := t.chargesOf(req)
	var release func()
	if err == nil {
		release, err = t.wait(req.Context(), charges)
	}
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		e := unsent(req, err)
		record(req, e, "")
		return nil, e
	}

	resp, err := t.config.Base.RoundTrip(req)
	e := t.config.Replies.judge(req, resp, err)
	record(req, e, t.recipientLimit(charges))
	t.heed(req.Context(), e.Verdict, charges)
	if err != nil {
		release()
		return nil, err
	}
	if slices.ContainsFunc(charges, func(c charge) bool { return c.lease > 0 }) {
		resp.Body = holding(req.Context(), resp.Body, release)
	}
	return resp, nil
}

// CloseIdleConnections closes those of the base transport.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.config.Base}).CloseIdleConnections()
}

func (t *Transport) chargesOf(req *http.Request) (charges []charge, err error) {
	for i := range t.routes {
		r := &t.routes[i]
		if !r.matches(req) {
			continue
		}
		for j := range r.limits {
			c := charge{applied: &r.limits[j], own: running.PermitOf(req.Context(), r.limits[j].name)}
			if c.value, err = t.valueOf(req, c); err != nil {
				return nil, fmt.Errorf("limit %q: %w", c.name, err)
			}
			if c.own != nil && c.own.Value != c.value {
				c.own = nil
			}
			same := slices.IndexFunc(charges, func(other charge) bool { return other.name == c.name && other.value == c.value })
			if same < 0 {
				charges = append(charges, c)
			} else if len(c.sources) > len(charges[same].sources) { // this route adds a share
				charges[same] = c
			}
		}
	}
	return charges, nil
}

func (t *Transport) valueOf(req *http.Request, c charge) (value string, err error) {
	fields := make([]string, len(c.per))
	for i, field := range c.per {
		read := t.config.Keys[field]
		if read == nil && c.own != nil {
			return c.own.Value, nil
		} else if read == nil {
			return "", fmt.Errorf("nothing gives its key %q: add that to Keys, or make the call with the context of a job under this limit", field)
		}
		if fields[i], err = read(req); err != nil {
			return "", fmt.Errorf("key %q: %w", field, err)
		}
	}
	return limit.Value(fields...), nil
}

// wait pays each charge from the job's permits or in Redis, and returns what frees the slots.
func (t *Transport) wait(ctx context.Context, charges []charge) (release func(), err error) {
	request := permit.Request{Cost: 1}
	var used []*running.Permit
	// Calls of one job take its slots in one order, so no two wait for each other.
	slices.SortStableFunc(charges, func(a, b charge) int { return cmp.Compare(a.name, b.name) })
	for _, c := range charges {
		if c.own != nil && c.own.Take(ctx) {
			used = append(used, c.own)
		} else {
			request.Charges, request.Lease = c.appendTo(request.Charges), max(request.Lease, c.lease)
		}
	}
	var result permit.Result
	if err = ctx.Err(); err == nil && len(request.Charges) > 0 {
		if result, err = t.client.Wait(ctx, request); err == nil && !result.Granted {
			err = &throttle.RefusedError{Limit: request.Charges[result.Index].Source.Name(), RetryAfter: result.RetryAfter}
		}
	}
	sent := err == nil
	release = func() {
		result.Lease.Drop()
		for _, p := range used {
			if p.Slots || !sent {
				p.Return()
			}
		}
	}
	if !sent {
		release()
	}
	return release, err
}

func (t *Transport) isRecipients(c charge) bool { return slices.Contains(c.per, t.config.Recipient) }

func (t *Transport) recipientLimit(charges []charge) string {
	if i := slices.IndexFunc(charges, t.isRecipients); i >= 0 {
		return charges[i].name
	}
	return ""
}

// heed holds those of a call's limits that a verdict concerns, for every process.
func (t *Transport) heed(ctx context.Context, v Verdict, charges []charge) {
	wait := cmp.Or(v.Wait, defaultHold)
	if v.Kind == QuotaSpent {
		wait = min(cmp.Or(v.Wait, quotaHold), quotaHold)
	} else if v.Kind != SlowDown && (v.Kind != Done || v.Wait == 0) {
		return
	}
	by := map[Scope][]permit.Charge{}
	for _, c := range charges {
		scope := Key
		if t.isRecipients(c) {
			scope = Recipient
		} else if len(c.per) == 0 {
			scope = Queue
		}
		by[scope] = c.appendTo(by[scope])
	}
	held := by[cmp.Or(v.Scope, Key)]
	// Without keys, one account makes all the calls. A job's key is held by its worker.
	if held == nil && v.Scope != Recipient && !running.Keyed(ctx) {
		held = slices.Concat(by[Key], by[Queue])
	}
	_ = t.client.Hold(context.WithoutCancel(ctx), wait, held...) // if this fails, the provider will say so again
}

// holding returns a body that calls release once it is closed, or its request is over.
func holding(ctx context.Context, body io.ReadCloser, release func()) io.ReadCloser {
	release = sync.OnceFunc(release)
	held := &heldBody{body, release, context.AfterFunc(ctx, release)}
	if upgraded, ok := body.(io.Writer); ok {
		return struct {
			io.ReadCloser
			io.Writer
		}{held, upgraded}
	}
	return held
}

type heldBody struct {
	io.ReadCloser
	release func()
	stop    func() bool
}

func (b *heldBody) Close() error {
	defer b.release()
	b.stop()
	return b.ReadCloser.Close()
}
