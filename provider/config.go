package provider

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/permit"
	"github.com/sluice/sluice/semaphore"
	"github.com/sluice/sluice/throttle"
)

// Config says which calls a [Transport] limits, and how it reads their replies.
type Config struct {
	// Routes hold the limits. A call is charged under every route that it matches.
	Routes []Route
	// Keys reads, from a request, each field that some limit names in Per. Inside a job,
	// a limit that the job was charged under needs none: the job's value applies.
	Keys map[string]KeyFunc
	// Replies classifies the provider's replies. The default is [HTTP].
	Replies Classifier
	// Recipient is the field in Per that stands for a recipient, such as "phone".
	Recipient string
	// Base sends the requests. The default is like [http.DefaultTransport], but keeps
	// more connections.
	Base http.RoundTripper
}

// A Route applies limits to the calls that match it. An empty field matches every call.
type Route struct {
	Method string
	// Host and Path are patterns as in [path.Match], such as "*.example.com" and
	// "/v1/charges/*/refunds". A Path that ends in a slash matches all below it.
	Host, Path string

	// Rates and Slots are limits of their own or, with Use, a queue's. Several routes may
	// have the same limit, but one name cannot stand for two.
	Rates []throttle.Limit
	Slots []semaphore.Limit
}

// A route is a checked [Route].
type route struct {
	Route
	limits []applied
}

// An applied limit has a source, and another if it takes a share.
type applied struct {
	name    string
	sources []*permit.Source
	per     []string
	lease   time.Duration // for slots
}

// conflicts reports whether two limits differ under one name, by which a call is charged once.
func (a applied) conflicts(b applied) bool {
	return a.name == b.name && ((a.lease > 0) != (b.lease > 0) || !reflect.DeepEqual(a.sources[0].Limit(), b.sources[0].Limit()))
}

func (c Config) compile() (routes []route, err error) {
	var all []applied
	for i, r := range c.Routes {
		compiled, err := r.compile()
		if err != nil {
			return nil, fmt.Errorf("routes[%d]: %w", i, err)
		}
		for _, l := range compiled.limits {
			if slices.ContainsFunc(all, l.conflicts) {
				return nil, fmt.Errorf("routes[%d]: limit %q is defined in two ways: give each limit a name of its own", i, l.name)
			}
			all = append(all, l)
		}
		routes = append(routes, compiled)
	}
	if c.Recipient != "" && !slices.ContainsFunc(all, func(l applied) bool { return slices.Contains(l.per, c.Recipient) }) {
		return nil, fmt.Errorf("recipient: no limit is counted per %q: name a field in some limit's Per, or leave it out", c.Recipient)
	}
	return routes, nil
}

func (r Route) compile() (route, error) {
	compiled := route{Route: r}
	compiled.Host = strings.ToLower(r.Host)
	for field, pattern := range map[string]string{"host": r.Host, "path": r.Path} {
		if _, err := path.Match(pattern, ""); err != nil {
			return compiled, fmt.Errorf("%s: %q is not a pattern: escape [ with a backslash", field, pattern)
		}
	}
	switch {
	case strings.Contains(r.Host, "/"):
		return compiled, errors.New("host: give a name such as api.example.com, without scheme or path")
	case r.Path != "" && (r.Path[0] != '/' || strings.Contains(r.Path, "=")):
		return compiled, errors.New("path: give one such as /v1/refunds, without host or query")
	}
	var errs []error
	add := func(per string, lease time.Duration, sources []*permit.Source, err error) {
		if errs = append(errs, err); err == nil {
			compiled.limits = append(compiled.limits, applied{sources[0].Name(), sources, permit.Fields(per), lease})
		}
	}
	for _, l := range r.Rates {
		sources, err := permit.RateSpec(l).Sources()
		add(l.Per, 0, sources, err)
	}
	for _, l := range r.Slots {
		sources, err := permit.SlotSpec(l).Sources()
		add(l.Per, permit.SlotSpec(l).Term(), sources, err)
	}
	return compiled, errors.Join(errs...)
}

func (r *route) matches(req *http.Request) bool {
	match := func(pattern, text string) bool {
		ok, _ := path.Match(pattern, text)
		return ok || pattern == ""
	}
	where := path.Clean("/" + req.URL.Path)
	pattern, below := strings.CutSuffix(r.Path, "/")
	if parts, depth := strings.Split(where, "/"), strings.Count(pattern, "/")+1; below && len(parts) > depth {
		where = strings.Join(parts[:depth], "/")
	}
	hosts := []string{req.URL.Host, req.URL.Hostname()}
	return (r.Method == "" || strings.EqualFold(r.Method, req.Method)) && match(pattern, where) &&
		slices.ContainsFunc(hosts, func(host string) bool { return match(r.Host, strings.ToLower(host)) })
}
