package provider

import (
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Said is what a provider states in a reply.
type Said struct {
	// Codes holds its result codes, the most specific first. A success may have none.
	Codes   []string
	Message string
}

// A Classifier gives each of a provider's replies a [Verdict]. The first of a reply's
// codes that is in Codes decides; failing that, its status does, by Statuses and then as
// for [HTTP]. A reply with a code that is not listed, or a body that Read cannot make
// out, is never a success. The zero value is [HTTP].
type Classifier struct {
	// Read finds the codes in a reply, and reports false if it is not in the provider's form.
	Read func(Reply) (said Said, ok bool)
	// Codes is looked up by a whole code, then by what precedes each of its dots.
	Codes    map[string]Verdict
	Statuses map[int]Verdict
	// Reset, if set, is the zone at whose midnight daily quotas are thought to be reset.
	Reset *time.Location
}

// With returns a classifier that has these codes too, or in place of its own.
func (c Classifier) With(codes map[string]Verdict) Classifier {
	all := map[string]Verdict{}
	maps.Copy(all, c.Codes)
	maps.Copy(all, codes)
	c.Codes = all
	return c
}

// Fields returns a [Classifier.Read] for JSON replies that always have a code. The paths are dotted.
func Fields(code, message string) func(Reply) (Said, bool) {
	return func(r Reply) (Said, bool) {
		doc, ok := r.JSON()
		said := saidIn(doc, message, code)
		return said, ok && len(said.Codes) > 0
	}
}

func saidIn(doc gjson.Result, message string, codes ...string) Said {
	said := Said{Message: doc.Get(message).String()}
	for _, path := range codes {
		if code := doc.Get(path).String(); code != "" {
			said.Codes = append(said.Codes, code)
		}
	}
	return said
}

// Classify returns the meaning of a reply.
func (c Classifier) Classify(r Reply) Verdict {
	v, _ := c.classify(r)
	return v
}

// Code returns the meaning of a reply's codes, for an SDK that shows only those.
func (c Classifier) Code(codes ...string) Verdict {
	if v, listed := c.lookUp(codes); listed {
		return v
	}
	return Verdict{Kind: Retry}
}

func (c Classifier) classify(r Reply) (v Verdict, said Said) {
	legible, success := true, r.Status/100 == 2
	if c.Read != nil {
		if said, legible = c.Read(r); !legible {
			said = Said{}
		}
	}
	v, listed := c.lookUp(said.Codes)
	if !listed || (v.Kind == Done && !success) {
		if v, listed = c.Statuses[r.Status]; !listed {
			v = byStatus(r)
		}
		if v.Kind == Done && !legible {
			v.Kind = Unknown
		} else if v.Kind == Done && len(said.Codes) > 0 {
			v.Kind = Retry
		}
	}
	switch wait := waitIn(r.Header, time.Now(), v.Kind != Done); {
	case v.Kind == Done:
		v.Wait = min(wait, maxPause)
	case wait > 0 && (v.Kind == SlowDown || v.Kind == QuotaSpent):
		v.Wait = wait
	}
	return v, said
}

func (c Classifier) lookUp(codes []string) (Verdict, bool) {
	for _, code := range codes {
		for end := len(code); end > 0; end = strings.LastIndexByte(code[:end], '.') {
			v, listed := c.Codes[code[:end]]
			if !listed || (v.Kind == Done && end < len(code)) {
				continue
			}
			if v.Kind == QuotaSpent && v.Wait == 0 && c.Reset != nil {
				y, m, d := time.Now().In(c.Reset).Date()
				v.Wait = time.Until(time.Date(y, m, d+1, 0, 0, 1, 0, c.Reset))
			}
			return v, true
		}
	}
	return Verdict{}, false
}

func byStatus(r Reply) Verdict {
	switch status := r.Status; {
	case status/100 == 2:
		return done
	case status == http.StatusTooManyRequests,
		status == http.StatusServiceUnavailable && r.Header.Get("Retry-After") != "",
		status == http.StatusForbidden && r.Header.Get("X-RateLimit-Remaining") == "0":
		return slowDown(Key, 0)
	case status == http.StatusBadRequest, status == http.StatusUnprocessableEntity:
		return permanent
	case status >= 500 && status != http.StatusServiceUnavailable:
		return unknown
	default:
		return retry
	}
}
