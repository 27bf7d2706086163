package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/bench/internal/contender"
	"github.com/sluice/sluice/bench/internal/rig"
	"github.com/sluice/sluice/queue"
)

var (
	importRows   = rig.Metric{Name: "rows/s"}
	importMemory = rig.Metric{Name: "command's peak, MB", Worst: true}
	importCPU    = rig.Metric{Name: "command's CPU, µs/row"}
	importLost   = rig.Metric{Name: "rows not in Redis", Worst: true}
)

func apiWaiting(t *rig.Trial) int {
	overview, err := queue.NewClient(t.Redis).Overview(t.Ctx, contender.QueueName(0))
	t.Check(err)
	return overview.Counts.Waiting
}

// importOf times cmd/enqueue, from its start to its exit, on a file of rows in the given format.
func importOf(rows int, header, row string, flags ...string) *rig.Measure {
	return &rig.Measure{Once: true, Run: func(t *rig.Trial) {
		n := rig.Size(t, rows, 500)
		file, err := os.Create(filepath.Join(t.TempDir(), "jobs"))
		t.Check(err)
		defer file.Close()
		text := bufio.NewWriter(file)
		fmt.Fprint(text, header)
		for i := range n {
			fmt.Fprintf(text, row, i, i%1000)
		}
		t.Check(text.Flush())
		contender.Publish(t, contender.Spec{System: contender.Sluice, Slots: 2})

		args := append([]string{"--redis", "redis://" + t.Addr, "--queue", contender.QueueName(0), "--type", "send", "--file", file.Name()}, flags...)
		cmd := program(t, "enqueue", args...)
		redisBefore, began := t.RedisCPU(), time.Now()
		peak := importPeak(t, cmd)
		t.Record(importRows, float64(n)/time.Since(began).Seconds())
		t.Record(importMemory, peak)
		t.Record(importCPU, float64((cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Microseconds())/float64(n))
		t.Record(redisPerJob, float64((t.RedisCPU()-redisBefore).Microseconds())/float64(n))
		t.Record(importLost, float64(n-apiWaiting(t)))
	}}
}

// importPeak runs a command, and returns its peak memory in MB. It watches /proc, since the
// figure that the command leaves at its exit includes the memory of the process that forked it.
func importPeak(t *rig.Trial, cmd *exec.Cmd) float64 {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	t.Check(cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for kibibytes := 0.0; ; {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		if _, rest, found := bytes.Cut(status, []byte("VmHWM:")); found {
			_, _ = fmt.Sscan(string(rest), &kibibytes)
		}
		select {
		case err := <-exited:
			if err != nil {
				t.Failf("enqueue: %v\n%s", err, &output)
			}
			return kibibytes * 1024 / 1e6
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func init() {
	const (
		header  = "order,user,phone,text\n"
		csvRow  = "%07d,%d,13800000000,Your order has shipped.\n"
		jsonRow = `{"order":"%07d","user":"%d","phone":"13800000000","text":"Your order has shipped."}` + "\n"
	)
	c := rig.Case{
		Name:  "api/import",
		About: "The enqueue command checks a file of 1,000,000 rows and enqueues it, to a queue with slots on 1,000 keys.",
		Entrants: []rig.Entrant{
			{Name: "Sluice, CSV", Measure: importOf(1_000_000, header, csvRow)},
			{Name: "Sluice, JSON Lines", Measure: importOf(1_000_000, "", jsonRow)},
			{Name: "Sluice, CSV with ids", Measure: importOf(1_000_000, header, csvRow, "--id-column", "order")},
			{Name: "Sluice, CSV of 10,000 rows", Measure: importOf(10_000, header, csvRow)},
		},
		Metrics: []rig.Metric{importRows, importMemory, importCPU, redisPerJob, importLost},
	}
	for _, e := range c.Entrants[:3] {
		c.Targets = append(c.Targets,
			rig.Target{Of: e.Name, Metric: importRows, AtLeast: 100_000},
			rig.Target{Of: e.Name, Metric: importMemory, AtMost: 100},
			rig.Target{Of: e.Name, Metric: importLost, Promise: true})
	}
	rig.Register(c)
}
