package provider

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/sluice/sluice/internal/redact"
)

// Do runs call, which makes its requests through a [Transport] and with the given
// context, and returns the handler's outcome. The last reply decides it, even if the SDK
// saw no error there. But a refusal after a call whose outcome is unknown is unknown too.
//
// A job that is tried again repeats every call, so wrap the one that must not be lost.
func Do(ctx context.Context, call func(context.Context) error) error {
	var l ledger
	err := call(context.WithValue(ctx, ledgerKey{}, &l))
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last == nil || l.last.Kind == Done {
		if l.last != nil {
			_ = l.last.Outcome(ctx, "", nil) // nil, but it may pause
		}
		if err == nil {
			return nil
		}
		return Verdict{Kind: Retry}.wrap(err, l.secrets)
	}
	e := *l.last
	if e.cause = cmp.Or(err, e.cause); l.doubt && e.Kind != Permanent {
		e.Verdict = Verdict{Kind: Unknown}
	}
	return e.Outcome(ctx, l.recipient, &e)
}

// A ledger records the calls within one [Do].
type ledger struct {
	mu        sync.Mutex
	last      *Error
	recipient string // the last call's limit per recipient
	doubt     bool
	secrets   redact.Secrets
}

type ledgerKey struct{}

func record(req *http.Request, e *Error, recipient string) {
	l, _ := req.Context().Value(ledgerKey{}).(*ledger)
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last, l.recipient, l.doubt = e, recipient, l.doubt || e.Kind == Unknown
	l.secrets = redact.Of(req.URL, req.Header)
}
