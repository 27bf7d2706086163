package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/proctest"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/worker"
)

func orders(n int) string {
	var file strings.Builder
	file.WriteString("Order No,phone\n")
	for i := range n {
		fmt.Fprintf(&file, "%06d,1\n", i)
	}
	return file.String()
}

func TestASpreadsheetsFileIsMatchedToTheQueue(t *testing.T) {
	t.Parallel()
	rdb := publish(t, worker.Queue{Key: "tenant", Limits: []worker.Limit{
		{Name: "phone", Window: "5/h", Per: []string{"phone"}},
		{Name: "codes", Window: "1/h", Per: []string{"device"}, Types: []string{"code"}},
	}})
	args := []string{"--header", "tenant=acme", "--file", proctest.File(t, "名单.CSV", "[Draft]\r\n PHONE ;text\r\n0138;\xc4\xe3\xba\xc3\r\n;\r\n")}
	enqueue(t, rdb, "", args, 1, "line 3", "--encoding gbk")
	enqueue(t, rdb, "", append(args, "--encoding", "GBK", "--id-column", "Phone"), 0, "took line 2 as the header", "enqueued 1 job\n")
	enqueue(t, rdb, `[{"tenant":1,"phone":2}]`, []string{"--file", "-"}, 0, "enqueued 1 job\n")
	if got := waiting(t, rdb); !slices.Equal(got, []string{`{"phone":"0138","text":"你好"}`, `{"tenant":1,"phone":2}`}) {
		t.Errorf("waiting: %q", got)
	}
}

func TestASecondRunSkipsKnownIDsEvenNearCapacity(t *testing.T) {
	t.Parallel()
	rdb := publish(t, worker.Queue{Capacity: 1200})
	args := []string{"--file", "-", "--id-column", "order_no", "--id-prefix", "spring-"}
	enqueue(t, rdb, orders(700), args, 0, "enqueued 700 jobs\n")
	enqueue(t, rdb, orders(1201), args, 1, "501 jobs to add", "room for 500")
	enqueue(t, rdb, orders(1200), append(args, "--dry-run"), 0, "checked 1200 jobs, and would skip 700")
	enqueue(t, rdb, orders(1200), args, 0, "enqueued 500 jobs; skipped 700")
	job, err := queue.NewClient(rdb).Status(t.Context(), "sms", "spring-001199")
	if n := len(waiting(t, rdb)); err != nil || n != 1200 || string(job.Payload) != `{"order_no":"001199","phone":"1"}` {
		t.Errorf("%d jobs wait, and the last is %s, %v", n, job.Payload, err)
	}
}

func TestAKnownIDAmongNewOnesIsSkippedInOrder(t *testing.T) {
	t.Parallel()
	rdb := publish(t, worker.Queue{})
	enqueue(t, rdb, "", []string{"--id", "000450", "{}"}, 0, "000450")
	enqueue(t, rdb, orders(1000), []string{"--file", "-", "--id-column", "order_no"}, 0, "enqueued 999 jobs; skipped 1 ")
	if got := waiting(t, rdb); len(got) != 1000 || !slices.IsSorted(got[1:]) {
		t.Errorf("%d jobs wait, want 1000 in order", len(got))
	}
}

func TestBadIDsAndFlagsEnqueueNothing(t *testing.T) {
	t.Parallel()
	rdb := publish(t, worker.Queue{})
	for _, c := range [][3]string{
		{orders(3) + "000001,2\n", "--id-column=order no", "line 5: its \"order no\" is the same as on line 3"},
		{`{"o":{"id":1}}` + "\n" + `{"o":{"id":"1"}}`, "--id-column=o.id", "line 2: its \"o.id\" is the same as on line 1"},
		{`{"id":1}` + "\n{}", "--id-column=id", `line 2: it has no "id"`},
		{orders(1), "--id-column=id", `no column "id"`},
		{orders(1), "--id-column=", "--id-column"},
		{orders(1), "--encoding=klingon", "--encoding"},
		{`[{"id":1},{"id":2},{}]`, "--id-column=id", `line 1, job 3 of the array: it has no "id"`},
		{orders(1), "--format=json", "line 1: not a JSON object"},
		{orders(1), "--delimiter=ab", "--delimiter"},
		{orders(1), "--header-line=9", "--header-line 9"},
	} {
		enqueue(t, rdb, c[0], []string{"--file", "-", c[1]}, 1, c[2])
	}
	if got := waiting(t, rdb); len(got) != 0 {
		t.Errorf("waiting: %q", got)
	}
}

func TestAKilledImportRunsAgainWithoutDuplicates(t *testing.T) {
	t.Parallel()
	const rows = 30_000
	rdb := redistest.Real(t).Client()
	args := []string{"--redis", redistest.URL(rdb), "-q", "sms", "-t", "send", "-f", proctest.File(t, "jobs.csv", orders(rows)), "--id-column", "Order No"}
	p := proctest.Start(t, proctest.Command(args...))
	expect.Eventually(t, "some jobs are in", func() bool { return rdb.DBSize(t.Context()).Val() >= 100 })
	p.Signal(os.Kill)
	p.Wait()
	enqueue(t, rdb, "", args, 0, "skipped")
	if got := waiting(t, rdb); len(got) != rows || !slices.IsSorted(got) {
		t.Errorf("%d jobs wait, want %d in order", len(got), rows)
	}
}

func TestRepeatsAreFoundOnDisk(t *testing.T) {
	t.Parallel()
	f, err := newRepeatFinder()
	if err != nil {
		t.Fatal(err)
	}
	defer f.discard()
	const lines = 200_000
	for line := 1; line <= lines+100; line++ {
		if err := f.add(strconv.Itoa(line%lines), line); err != nil {
			t.Fatal(err)
		}
	}
	if repeat, original, err := f.first(); repeat != lines+1 || original != 1 || err != nil || f.size == 0 {
		t.Errorf("got lines %d and %d, %v, with %d bytes on disk", repeat, original, err, f.size)
	}
}

func TestTheBarShowsShareAndTimeLeft(t *testing.T) {
	b := &bar{label: "enqueueing", total: 3}
	b.step()
	if got, want := b.text(5*time.Second), "enqueueing [==========                    ]  33%  1 job, 10s left"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
