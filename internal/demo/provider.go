package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/queue"
)

// payload has the fields of every queue's jobs.
type payload struct {
	Tenant string `json:"tenant,omitempty"`
	Phone  string `json:"phone,omitempty"`
	To     string `json:"to,omitempty"`
	Text   string `json:"text,omitempty"`
	User   string `json:"user,omitempty"`
	Report string `json:"report,omitempty"`
	Shop   string `json:"shop,omitempty"`
	Order  int    `json:"order,omitempty"`
}

// Provider stands in for the services behind the queues. They refuse some jobs,
// and have a bad spell every minute.
func Provider(jobs *queue.Client) http.Handler {
	began := time.Now()
	// during reports whether the second of the demo's minute is in a range.
	during := func(from, to int) bool {
		second := int(time.Since(began).Seconds()) % 60
		return from <= second && second < to
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var job payload
		_ = json.NewDecoder(r.Body).Decode(&job) // it takes any job that a visitor adds
		sleep(r.Context(), 80*time.Millisecond+rand.N(200*time.Millisecond))
		switch name := r.URL.Path[1:]; {
		case name == sms && job.Phone != "" && !strings.HasPrefix(job.Phone, "+"):
			http.Error(w, fmt.Sprintf("the number %s has no country code", job.Phone), http.StatusUnprocessableEntity)
		case name == sms && job.Tenant == "globex" && during(45, 47):
			tooFast(w, 12)
		case name == email && during(20, 22):
			tooFast(w, 8)
		case name == webhooks && job.Shop == flakyShop && during(30, 55):
			http.Error(w, "upstream timed out", http.StatusBadGateway)
		case name == exports:
			export(w, r, jobs)
		default:
			w.WriteHeader(http.StatusNoContent) // a body would be kept for an hour, as the job's result
		}
	})
}

func tooFast(w http.ResponseWriter, seconds int) {
	w.Header().Set("Retry-After", strconv.Itoa(seconds))
	w.WriteHeader(http.StatusTooManyRequests)
}

// export takes some seconds, and reports how far it has got.
func export(w http.ResponseWriter, r *http.Request, jobs *queue.Client) {
	const batch = 2500
	id := r.Header.Get("Sluice-Job-Id")
	run, _ := strconv.ParseInt(r.Header.Get("Sluice-Run"), 10, 64) // SetProgress refuses a wrong one
	progress := queue.Progress{Total: batch * (3 + rand.N[int64](5)), Note: "Writing rows"}
	for ; progress.Done < progress.Total; progress.Done += batch {
		if err := jobs.SetProgress(r.Context(), exports, id, run, progress); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		sleep(r.Context(), 1500*time.Millisecond)
	}
	fmt.Fprintf(w, `{"rows":%d,"file":"exports/%08x.csv"}`, progress.Total, rand.Uint32())
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
