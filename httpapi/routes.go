package httpapi

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
)

// A right says who may call a route.
type right int

const (
	admin    right = iota
	producer       // the admin, or a producer of the queue
	anyone
)

// A route is all there is to know of one operation, for serving it and for describing it.
type route struct {
	name, method, path, summary string
	who                         right
	status                      int
	refusals                    []kind // beyond those that any route can give
	maxBody                     int64
	in, out                     reflect.Type
	serve                       func(http.ResponseWriter, call) error
}

// none is the input or output of a route that has none.
type none struct{}

func (a *API) routes() []route {
	const q = " /v1/queues/{queue}"
	const ok, accepted, created, done = http.StatusOK, http.StatusAccepted, http.StatusCreated, http.StatusNoContent
	return []route{
		on("enqueue", "POST"+q+"/jobs", producer, accepted, "Enqueue a job", a.enqueue, duplicate, full),
		on("enqueueBatch", "POST"+q+"/batch", producer, ok, "Enqueue up to 1,000 jobs in order, with a result for each", a.enqueueBatch),
		on("getJob", "GET"+q+"/jobs/{id}", producer, ok, "Read a job, what holds it and when it will start", a.job),
		on("cancelJob", "POST"+q+"/jobs/{id}/cancel", producer, done, "Cancel a job", a.cancel, ended),
		on("reportProgress", "POST"+q+"/jobs/{id}/progress", producer, done, "Say how far a run has got", a.progress, lost),
		on("takePermit", "POST"+q+"/permits", producer, ok, "Take a permit from the queue's limits, all or none", onLimits(a, takePermit), limited),
		on("takeSlot", "POST"+q+"/slots", producer, created, "Take a slot of one of the queue's limits", onLimits(a, takeSlot), limited),
		on("renewSlot", "POST"+q+"/slots/{handle}/renew", producer, done, "Keep a slot for another lease", onLimits(a, renewSlot), lost),
		on("releaseSlot", "POST"+q+"/slots/{handle}/release", producer, done, "Free a slot", onLimits(a, releaseSlot)),

		on("listQueues", "GET /v1/queues", admin, ok, "Describe every queue", a.overviews),
		on("listWorkers", "GET /v1/workers", admin, ok, "List the live workers", a.workers),
		on("getQueue", "GET"+q, admin, ok, "Describe a queue, what binds it and when it will be empty", a.overview),
		on("listJobs", "GET"+q+"/jobs", admin, ok, "List jobs, a page at a time", a.list),
		on("cancelJobs", "POST"+q+"/cancel", admin, ok, "Cancel the selected jobs", inBulk(a.client.CancelAll)),
		on("retryJobs", "POST"+q+"/retry", admin, ok, "Run the selected jobs again", inBulk(a.client.RetryAll)),
		on("deleteJobs", "POST"+q+"/delete", admin, ok, "Delete the selected archived jobs", inBulk(a.client.DeleteAll)),
		on("pause", "POST"+q+"/pause", admin, done, "Pause the queue, or one key", a.pause),
		on("resume", "POST"+q+"/resume", admin, ok, "Resume the queue, or one key", a.resume),
		on("setOverride", "POST"+q+"/override", admin, done, "Give a limit, or one key of it, another size", a.override),
		on("clearOverride", "POST"+q+"/override/clear", admin, done, "End an override", onTarget(a.client.ClearOverride)),
		on("setSlowDown", "POST"+q+"/slow-down", admin, done, "Hold the queue, a key or a limit for a time", a.slowDown),
		on("clearSlowDown", "POST"+q+"/slow-down/clear", admin, done, "End a slow-down", onTarget(a.client.ClearSlowDown)),
		on("resetBreaker", "POST"+q+"/breaker/reset", admin, done, "Close a circuit breaker", onTarget(a.client.ResetBreaker)),

		on("getOpenAPI", "GET /v1/openapi.json", anyone, ok, "This document",
			func(call, *none) (json.RawMessage, error) { return a.document(), nil }),
	}
}

// on makes a route of a function. Its input is the query of a GET, and otherwise the body.
func on[In, Out any](name, pattern string, who right, status int, summary string, handle func(call, *In) (Out, error), refusals ...kind) route {
	r := route{
		name: name, summary: summary, who: who, status: status, refusals: refusals,
		maxBody: maxBody, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](),
	}
	r.method, r.path, _ = strings.Cut(pattern, " ")
	if r.in == reflect.TypeFor[batch]() {
		r.maxBody = maxBatchBody
	}
	r.serve = func(w http.ResponseWriter, c call) error {
		data, err := input(w, c.Request, r.maxBody)
		if err != nil {
			return err
		}
		var in In
		if err := decode(data, &in); err != nil {
			return err
		}
		out, err := handle(c, &in)
		if err == nil {
			reply(w, status, out)
		}
		return err
	}
	return r
}

// bodySize returns the most that the route will read of a request.
func (r route) bodySize(req *http.Request) int64 {
	if req.ContentLength < 0 {
		return r.maxBody
	}
	return min(req.ContentLength, r.maxBody)
}
