package provider

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/redact"
)

// A KeyFunc reads from a request the value that a limit is counted per.
type KeyFunc func(*http.Request) (string, error)

// Host is the request's host, with its port if it names one.
func Host(r *http.Request) (string, error) { return strings.ToLower(r.URL.Host), nil }

// Path is the request's path.
func Path(r *http.Request) (string, error) { return r.URL.Path, nil }

// Query reads a parameter of the URL. A credential, such as access_token, is hashed.
func Query(name string) KeyFunc {
	return func(r *http.Request) (string, error) { return hideIfCredential(name, r.URL.Query().Get(name)), nil }
}

// Header reads a header. A credential, such as Authorization, is hashed.
func Header(name string) KeyFunc {
	return func(r *http.Request) (string, error) { return hideIfCredential(name, r.Header.Get(name)), nil }
}

// Body reads a field of a body of up to 1 MiB: a dotted path into JSON, or a form's field.
// A credential is hashed.
func Body(field string) KeyFunc {
	return func(r *http.Request) (string, error) {
		body, err := copyBody(r)
		if gjson.ValidBytes(body) {
			return hideIfCredential(field, gjson.GetBytes(body, field).String()), err
		}
		form, _ := url.ParseQuery(string(body))
		return hideIfCredential(field, form.Get(field)), err
	}
}

const maxKeyedBody = 1 << 20

// copyBody reads the body, and leaves it to be sent. The transport passes its own copy of the request.
func copyBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	body, err := peekInto(&r.Body, maxKeyedBody+1)
	if len(body) > maxKeyedBody {
		return nil, errors.New("the body is over 1 MiB: take the key from the URL or a header")
	}
	return body, err
}

// hideIfCredential keeps a secret out of Redis and the dashboard.
func hideIfCredential(name, value string) string {
	if value == "" || !redact.IsCredential(name) {
		return value
	}
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(value)))
}
