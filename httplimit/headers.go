package httplimit

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/permit"
)

func seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// retryAfter is a second for a slot, which may come free at any moment.
func retryAfter(result permit.Result) int64 {
	if result.Busy {
		return 1
	}
	return max(seconds(result.RetryAfter), 1)
}

// describe sets the headers of the IETF's RateLimit draft, and the older X-RateLimit
// ones. All rules are listed as policies; the rest is about the one with the least room.
func describe(h http.Header, c claim, result permit.Result) {
	if result.Degraded && result.Granted {
		return
	}
	reset := seconds(result.ResetAfter)
	if !result.Granted {
		reset = retryAfter(result)
	}
	var policies []string
	for i, r := range c.rules {
		if i > 0 && r == c.rules[i-1] {
			continue
		}
		l := c.Charges[i].Source.Limit()
		size := l.SizeAt(time.Now())
		if r == c.rules[result.Index] {
			size = result.Size
		}
		policy := fmt.Sprintf("%s;q=%d", label(r), size)
		if l.Kind == limit.Slots {
			policy += `;qu="concurrent-requests"`
		} else if l.Period > 0 && l.Period%time.Second == 0 {
			policy += fmt.Sprintf(";w=%d", seconds(l.Period))
		}
		policies = append(policies, policy)
	}
	h.Set("RateLimit-Policy", strings.Join(policies, ", "))
	h.Set("RateLimit", fmt.Sprintf("%s;r=%d;t=%d", label(c.rules[result.Index]), result.Remaining, reset))
	h.Set("X-RateLimit-Limit", strconv.Itoa(result.Size))
	h.Set("X-RateLimit-Remaining", strconv.Itoa(result.Remaining))
	h.Set("X-RateLimit-Reset", strconv.FormatInt(time.Now().Add(time.Second-1).Unix()+reset, 10))
}

// label writes a rule's name as a string of a structured header, which is ASCII.
func label(r *rule) string { return `"` + (&url.URL{Path: r.name}).EscapedPath() + `"` }
