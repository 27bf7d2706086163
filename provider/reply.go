package provider

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"

	"github.com/tidwall/gjson"
)

// MaxBody is how much of a reply's body is read to classify it.
const MaxBody = 64 << 10

// A Reply is what a [Classifier] sees of a response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	// Cut says that the body goes on past [MaxBody].
	Cut bool
}

// JSON returns the body as a JSON object, and false if it is not one.
func (r Reply) JSON() (gjson.Result, bool) {
	body := bytes.TrimPrefix(r.Body, []byte("\ufeff"))
	doc := gjson.ParseBytes(body)
	return doc, doc.IsObject() && (r.Cut || gjson.ValidBytes(body))
}

// peek reads the start of a body that matters, and puts it back.
func (c Classifier) peek(resp *http.Response) Reply {
	r := Reply{Status: resp.StatusCode, Header: resp.Header}
	if resp.StatusCode < 200 || (c.Read == nil && resp.StatusCode < 300) {
		return r
	}
	start, _ := peekInto(&resp.Body, MaxBody) // a body that breaks off is illegible

	// net/http leaves the body packed if the SDK asked for that itself.
	if r.Body = start; resp.Header.Get("Content-Encoding") == "gzip" {
		if unpacked, err := gzip.NewReader(bytes.NewReader(start)); err == nil {
			r.Body, _ = io.ReadAll(io.LimitReader(unpacked, MaxBody))
		}
	}
	r.Cut = max(len(start), len(r.Body)) == MaxBody
	return r
}

// peekInto reads up to most bytes of a body, and replaces it with one that has them still.
func peekInto(body *io.ReadCloser, most int64) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(*body, most))
	*body = &replay{start, err, *body}
	return start, err
}

// A replay gives what was read from a body, and then how it went on.
type replay struct {
	start []byte
	err   error
	io.ReadCloser
}

func (r *replay) Read(p []byte) (int, error) {
	if len(r.start) > 0 {
		n := copy(p, r.start)
		r.start = r.start[n:]
		return n, nil
	}
	if r.err != nil {
		return 0, r.err
	}
	return r.ReadCloser.Read(p)
}
