package provider

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/sluice/sluice/internal/redact"
	"github.com/sluice/sluice/throttle"
)

// maxReason is how much of a reply is quoted in an error.
const maxReason = 300

// An Error is a call that was not [Done]. Its text has no credentials, and of a URL only the host.
type Error struct {
	Verdict
	// Status is the reply's, or 0 if none came.
	Status int
	// Code is the provider's most specific code, if the reply had one.
	Code string

	text  string
	cause error
}

func (e *Error) Error() string {
	if e.Kind == Unknown {
		return "the outcome is unknown: " + e.text
	}
	return e.text
}

// Unwrap returns the error of the SDK or of the connection, whose text may hold credentials.
func (e *Error) Unwrap() error { return e.cause }

func (v Verdict) wrap(cause error, secrets redact.Secrets) *Error {
	cause = cmp.Or(cause, errors.New(strings.ReplaceAll(string(v.Kind), "_", " ")))
	return &Error{Verdict: v, text: secrets.From(redact.URLs(cause.Error())), cause: cause}
}

// Check returns a handler's outcome for one call, from its reply or the error in place
// of that. It leaves the body readable. See [Verdict.Outcome] for recipient.
func (c Classifier) Check(req *http.Request, resp *http.Response, err error, recipient string) error {
	e := c.judge(req, resp, err)
	return e.Outcome(req.Context(), recipient, e)
}

// judge describes one call. The text is left out for a success.
func (c Classifier) judge(req *http.Request, resp *http.Response, err error) *Error {
	if err != nil {
		return noReply(req, err)
	}
	reply := c.peek(resp)
	verdict, said := c.classify(reply)
	e := &Error{Verdict: verdict, Status: resp.StatusCode}
	if len(said.Codes) > 0 {
		e.Code = said.Codes[0]
	}
	if e.Kind == Done {
		return e
	}
	text := strings.TrimSpace(e.Code + " " + said.Message)
	if resp.StatusCode/100 == 3 {
		text = "redirects are not followed, so configure the final URL"
	} else if text == "" {
		text = string(reply.Body)
	}
	// Cut last, or half of a secret could stay.
	text = redact.Of(req.URL, req.Header).From(redact.URLs(text))
	text = strings.Join(strings.Fields(strings.ToValidUTF8(text[:min(len(text), maxReason)], "")), " ")
	e.text = strings.TrimSuffix(fmt.Sprintf("%s answered %d %s: %s", req.URL.Host, resp.StatusCode, http.StatusText(resp.StatusCode), text), ": ")
	return e
}

// noReply tells a call that was never sent from one that may have been acted on.
func noReply(req *http.Request, err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	v := Verdict{Kind: Unknown}
	if neverConnected(err) {
		v.Kind = Unavailable
	}
	return v.wrap(fmt.Errorf("no reply from %s: %w", req.URL.Host, err), redact.Of(req.URL, req.Header))
}

// neverConnected knows the errors that can only come before a request is written.
func neverConnected(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op == "dial" || op.Op == "proxyconnect"
	}
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return record.Conn != nil // set only for the first record
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, http.ErrSchemeMismatch)
}

// unsent describes a call that got no permit. Only its own job need wait.
func unsent(req *http.Request, err error) *Error {
	v := Verdict{Kind: SlowDown, Scope: Recipient}
	if refused, ok := errors.AsType[*throttle.RefusedError](err); ok {
		v.Wait = refused.RetryAfter
	} else if !errors.Is(err, throttle.ErrUnavailable) && req.Context().Err() == nil {
		v = Verdict{Kind: Retry} // a mistake in the limits
	}
	return v.wrap(fmt.Errorf("the call to %s was not sent: %w", req.URL.Host, err), nil)
}
