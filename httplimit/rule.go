package httplimit

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/permit"
)

// A rule is a checked [Rule].
type rule struct {
	name    string
	sources []*permit.Source
	keys    []func(*visit) []string
	lease   time.Duration
	routes  *http.ServeMux
	words   [][]string // of each route
	plans   []string
	dryRun  bool
	tally
}

// A visit is a request, with what rules need to know of it.
type visit struct {
	*http.Request
	next    http.Handler
	client  netip.Addr
	plan    string
	matched string // the pattern by which the rule in hand applies
}

func newRule(r Rule, c Config) (_ *rule, err error) {
	compiled := &rule{plans: r.Plans, dryRun: r.DryRun}
	switch rated, seated := !reflect.ValueOf(r.Limit).IsZero(), !reflect.ValueOf(r.InFlight).IsZero(); {
	case rated == seated:
		return nil, errors.New("give either Limit or InFlight")
	case r.Plans != nil && c.Plan == nil:
		return nil, errors.New("the rule names Plans: set Config.Plan to find a request's plan")
	case rated:
		compiled.sources, err = permit.RateSpec(r.Limit).Sources()
	default:
		compiled.sources, err = permit.SlotSpec(r.InFlight).Sources()
		compiled.lease = permit.SlotSpec(r.InFlight).Term()
	}
	if err != nil {
		return nil, err
	}
	compiled.name = compiled.sources[0].Name()
	for _, field := range permit.Fields(r.Limit.Per + r.InFlight.Per) {
		key := keyOf(field, c.Keys[field])
		if key == nil {
			return nil, fmt.Errorf("limit %q: per: nothing reads %q: use ip or route, or add it to Config.Keys", compiled.name, field)
		}
		compiled.keys = append(compiled.keys, key)
	}
	for _, pattern := range r.Routes {
		compiled.words = append(compiled.words, wordsOf(pattern))
	}
	compiled.routes, err = newRoutes(r.Routes)
	return compiled, err
}

func keyOf(field string, read func(*http.Request) string) func(*visit) []string {
	switch {
	case read != nil:
		return func(v *visit) []string {
			if key := read(v.Request); key != "" {
				return []string{key}
			}
			return []string{"", network(v.client)} // which no key can be mistaken for
		}
	case field == "ip":
		return func(v *visit) []string { return []string{network(v.client)} }
	case field == "route":
		return func(v *visit) []string { return []string{v.route()} }
	}
	return nil
}

// route is never the path itself, of which a client could make up any number.
func (v *visit) route() string {
	if mux, ok := v.next.(*http.ServeMux); ok {
		_, pattern := mux.Handler(v.Request)
		return pattern
	}
	return cmp.Or(v.matched, v.Pattern)
}

// misspelt finds what ServeMux would take for a pattern that no request matches: a method
// in lower case or without its space, or another router's :name or *.
var misspelt = regexp.MustCompile(`^\S*[a-z]\S*\s|^[A-Z]+/|/[:*]`)

func newRoutes(patterns []string) (mux *http.ServeMux, err error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	defer func() { // this is how ServeMux reports a bad pattern
		if problem := recover(); problem != nil {
			err = fmt.Errorf("routes: %v: write each as for http.ServeMux, such as POST /login", problem)
		}
	}()
	mux = http.NewServeMux()
	for _, pattern := range patterns {
		mux.Handle(pattern, http.NotFoundHandler())
		if misspelt.MatchString(pattern) {
			return nil, fmt.Errorf("routes: %q would match no request: write each as for http.ServeMux, such as POST /users/{id} or /files/{path...}", pattern)
		}
	}
	return mux, nil
}

// wordsOf returns segments of a pattern that are in the decoded path of any request it matches.
func wordsOf(pattern string) []string {
	return slices.DeleteFunc(strings.Split(pattern, "/")[1:], func(segment string) bool { return strings.ContainsAny(segment, "{%") })
}

// mayMatch spares a request the mux of each rule for another route, where a miss is slow.
func (r *rule) mayMatch(path string) bool {
	lacks := func(word string) bool { return !strings.Contains(path, word) }
	return slices.ContainsFunc(r.words, func(words []string) bool { return !slices.ContainsFunc(words, lacks) })
}

func (r *rule) applies(v *visit) bool {
	if len(r.plans) > 0 && !slices.Contains(r.plans, v.plan) {
		return false
	}
	if v.matched = ""; r.mayMatch(v.URL.Path) {
		v.matched = r.match(v.Request)
	}
	return r.routes == nil || v.matched != ""
}

// match returns the rule's pattern for a request, if it has one. ServeMux takes %2F for
// part of a segment and gin takes it for a slash, so either reading counts.
func (r *rule) match(req *http.Request) string {
	_, pattern := r.routes.Handler(req)
	if pattern == "" && req.URL.RawPath != "" {
		decoded, u := *req, *req.URL
		u.RawPath, decoded.URL = "", &u
		_, pattern = r.routes.Handler(&decoded)
	}
	return pattern
}

// A claim is what some rules ask for one request.
type claim struct {
	permit.Request
	rules []*rule // one for each charge
}

func (c *claim) add(r *rule, v *visit) {
	var fields []string
	for _, key := range r.keys {
		fields = append(fields, key(v)...)
	}
	for _, source := range r.sources {
		c.Charges, c.rules = append(c.Charges, permit.Charge{Source: source, Value: limit.Value(fields...)}), append(c.rules, r)
	}
	c.Cost, c.Lease = 1, max(c.Lease, r.lease)
}
