package store

import (
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/limit"
)

// Count says what a rule counts.
type Count string

// A rule counts each job's cost, each job as one, or only runs that fail.
const (
	CountCost     Count = "cost"
	CountJobs     Count = "jobs"
	CountFailures Count = "failures"
)

// A Rule applies a limit to a queue's jobs.
type Rule struct {
	limit.Limit
	Per   []string `json:"per,omitempty"`
	Types []string `json:"types,omitempty"`
	Count Count    `json:"count"`
	// With ShareOf, the rule allows only this Share of what that limit does.
	ShareOf string  `json:"share_of,omitempty"`
	Share   float64 `json:"share,omitempty"`
}

// Wire prepares the rule's limit for scripts that run around the given time.
func (r Rule) Wire(now time.Time) limit.Wire {
	if r.ShareOf == "" {
		return r.Limit.Wire(now)
	}
	whole := r.Limit
	whole.Name = r.ShareOf
	return whole.WireShare(now, r.Name, r.Share)
}

// Definition returns the limit as it is published for direct calls.
func (r Rule) Definition() limit.Limit {
	l := r.Limit
	l.Per = append([]string{}, r.Per...)
	return l
}

// maxCost returns the greatest cost that the rule could ever allow.
func (r Rule) maxCost() int {
	if r.ShareOf == "" || r.Kind == limit.Rate {
		return r.MaxCost()
	}
	return min(r.MaxCost(), max(int(float64(r.Largest)*r.Share+1e-9), 1))
}

// String says what the rule allows.
func (r Rule) String() string {
	text := r.Limit.String()
	if r.ShareOf != "" {
		text = fmt.Sprintf("%.4g%% of %s", 100*r.Share, text)
	}
	if r.Per != nil {
		text += ", for each " + strings.Join(r.Per, " and ")
	}
	if r.Types != nil {
		text += ", for jobs of type " + strings.Join(r.Types, " or ")
	}
	if r.Count == CountFailures {
		text += ", counting only failures"
	}
	if r.Tiers != "" {
		text += ", with tiers"
	}
	return text
}
