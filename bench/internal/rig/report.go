package rig

import (
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	decimal "golang.org/x/text/number"
)

// WriteMarkdown writes the machine and versions, a table for each case, and one of all targets.
func (r *Results) WriteMarkdown(w io.Writer) {
	fmt.Fprintf(w, "%s.\n%s.\n", machine(), versions())
	fmt.Fprintf(w, "Rounds: %d, in %v. Figures are medians, with the range of the rounds in brackets.\n", r.options.Rounds, r.took.Round(time.Second))
	if r.options.Quick {
		fmt.Fprintln(w, "\n**Quick run: the sizes are far below those described, and the figures mean little.**")
	}
	for _, c := range r.cases {
		r.writeCase(w, c)
	}
	fmt.Fprint(w, "\n### Targets\n\n")
	header(w, "Case", "Entrant", "Figure", "Target", "Measured", "Met")
	for _, c := range r.cases {
		for _, target := range c.Targets {
			subject, _ := c.entrant(target.Of)
			measured, met := r.describe(c, target)
			row(w, c.Name, subject.Name, target.Metric.Name, target.bound(), measured, met)
		}
	}
}

func (r *Results) writeCase(w io.Writer, c Case) {
	fmt.Fprintf(w, "\n### %s\n\n%s\n\n", c.Name, c.About)
	if c.Growth > 0 {
		r.writeGrowth(w, c)
		return
	}
	titles := []string{""}
	for _, m := range c.Metrics {
		titles = append(titles, m.Name)
	}
	header(w, titles...)
	for _, e := range c.Entrants {
		if len(r.trials[e.Measure]) == 0 {
			continue
		}
		cells := []string{e.Name}
		if e.Once && r.options.Rounds > 1 {
			cells[0] += " (one round)"
		}
		for _, m := range c.Metrics {
			cells = append(cells, r.cell(e, m))
		}
		row(w, cells...)
	}
}

func (r *Results) writeGrowth(w io.Writer, c Case) {
	small, large := c.Entrants[0], c.Entrants[1]
	header(w, "", small.Name, large.Name, "Ratio")
	trials := slices.Concat(r.trials[small.Measure], r.trials[large.Measure])
	if len(trials) == 0 {
		return
	}
	for _, m := range trials[0].recorded {
		from, _ := r.figure(small, m)
		var ratio string
		if to, ok := r.figure(large, m); ok && from > 0 {
			if ratio = number(to / from); to/from > c.Growth {
				ratio = "**" + ratio + "**"
			}
		}
		row(w, m.Name, r.cell(small, m), r.cell(large, m), ratio)
	}
}

func (r *Results) cell(e Entrant, m Metric) string {
	value, ok := r.figure(e, m)
	if !ok {
		return ""
	}
	values := r.figures(e, m)
	if low, high := number(values[0]), number(values[len(values)-1]); low != high {
		return fmt.Sprintf("%s (%s–%s)", number(value), low, high)
	}
	return number(value)
}

func (r *Results) describe(c Case, t Target) (measured, met string) {
	v, ok := r.judge(c, t)
	if !ok {
		return "", "not run"
	}
	if measured = number(v.value); v.rival != "" {
		measured += " × " + v.rival
	}
	if t.holds(v.value) && r.fault(c, t) == nil {
		return measured, "yes"
	}
	return measured, "**no**"
}

func header(w io.Writer, titles ...string) {
	row(w, titles...)
	row(w, slices.Repeat([]string{"---"}, len(titles))...)
}

func row(w io.Writer, cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }

// number keeps three significant digits, and every digit before the point.
func number(v float64) string {
	digits := 0
	for scaled := math.Abs(v); scaled > 0 && scaled < 100; scaled *= 10 {
		digits++
	}
	return message.NewPrinter(language.English).Sprint(decimal.Decimal(v, decimal.MaxFractionDigits(digits)))
}

func machine() string {
	cpu, _ := os.ReadFile("/proc/cpuinfo")
	return fmt.Sprintf("%d cores of %s (%s), shared by Redis, producers and workers",
		runtime.NumCPU(), find(cpu, `model name\s*: (.+)`), runtime.GOARCH)
}

func versions() string {
	redis, _ := exec.Command("redis-server", "--version").Output()
	list := []string{"Redis " + find(redis, `v=(\S+)`) + " on loopback without persistence", runtime.Version()}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range build.Deps {
			if name := find([]byte(dep.Path), `/(asynq|go-redis|redis_rate)(?:/v\d+)?$`); name != unknown {
				list = append(list, name+" "+dep.Version)
			}
		}
	}
	if node, err := exec.Command("node", "--version").Output(); err == nil {
		list = append(list, "Node.js "+strings.TrimSpace(string(node)))
		manifest, _ := os.ReadFile(filepath.Join(nodeDir, "package.json"))
		for _, name := range []string{"bullmq", "groupmq", "ioredis"} {
			list = append(list, name+" "+find(manifest, `"`+name+`": "(.+)"`))
		}
	}
	return strings.Join(list, ", ")
}

const unknown = "(unknown)"

func find(text []byte, pattern string) string {
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return unknown
}
