package model

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var mutations = flag.Bool("mutations", false, "plant every bug of TestModelCatchesPlantedBugs, not only the first")

// Each bug replaces text in the Lua.
var bugs = []struct {
	name, text, with string
	property         func(*server) func(*rapid.T)
}{
	{"one slot too many", "m.used < size", "m.used <= size", promises},
	{"a window forgets too soon", "+ m.limit.span + early)", "+ m.limit.span / 2)", promises},
	{"a quota allows one more", "used_in(m, begins) + cost > size", "used_in(m, begins) > size", promises},
	{"a rate charges half", "debt.take(m, at, cost, size, weight)\nend", "debt.take(m, at, cost, size, weight / 2)\nend", promises},
	{"cost is ignored", "m.limit.weighed and cost or 1", "1", promises},
	{"a hold is ignored", "m.held and m.held > at", "false", promises},
	{"tiers are ignored", "call('HGET', limit.tiers, m.value)", "false", promises},
	{"hours are ignored", "limit.hours.sizes[i]", "limit.size", promises},
	{"a limit counts other types", "value ~= NOT_COUNTED", "true", promises},
	{"a release opens no gate", "append(due, '0', gate_of(limit, value))", "append(due, '0', '')", promises},
	{"a timer is late", "format('%.2f', min(time, NEVER - 1))", "format('%.2f', min(time + 1e6, NEVER - 1))", promises},
	{"a new job wakes nobody", "state.sorted or (ready[1] and", "state.sorted or (false and", promises},
	{"a new policy opens no gate", "call('HSET', KEYS[1], 'sweep', '0')", "", promises},
	{"a job passes its side lane", "call('RPUSHX', ASIDE .. aside, ticket) > 0", "false", promises},
	{"a returned job goes to the back", "call('LINSERT', list, 'BEFORE', later, ticket)", "call('RPUSH', list, ticket)", promises},
	{"keys do not take turns", "int(front + lane.turn)", "int(front)", promises},
	{"priority is ignored", "return sub(lane, 1, 4) * RANK", "return RANK", promises},
	{"a stale owner settles", "sub(run, 1, 32) ~= owner or", "run == '' or", promises},
	{"a renewed run is recovered", "ends and ends <= tonumber(seconds(now))", "ends", promises},
	{"a step is run twice", "last_serial >= serial", "last_serial > serial", promises},
	{"an enqueue is run twice", "tonumber(last_serial) >= tonumber(serial)", "false", promises},
	{"a cancelled job is retried", "elseif sub(run, -1) == '!' then", "elseif false then", promises},
	{"a job starts after its deadline", "if deadline and tonumber(deadline) <=", "if false and tonumber(deadline) <=", promises},
	{"retries are not foreseen", "first_time(ASYNQ .. 'retry'), ", "", promises},
	{"capacity overlooks delayed jobs", "- call('ZCARD', ASYNQ .. 'scheduled')", "", promises},
	{"a unique job is added twice", "holder and is_unfinished(holder)", "false", promises},
	{"run records leak", "batch('HDEL', RUNS, ids)", "", promises},
	{"no room is saved for a costly job", "any_saved and not blocker and", "false and", noStarvation},
}

func TestModelCatchesPlantedBugs(t *testing.T) {
	setFlag(t, "rapid.checks", "3000")
	setFlag(t, "rapid.shrinktime", "0s")
	for i, bug := range bugs {
		if i > 0 && !*mutations {
			return
		}
		t.Run(bug.name, func(t *testing.T) {
			planted := replace(bug.text, bug.with)
			outcome := &spy{T: t}
			rapid.Check(outcome, bug.property(newServer(t, planted)))
			switch {
			case !planted.applied:
				t.Errorf("no script has %q any more: plant this bug in another way", bug.text)
			case outcome.failure == "" || strings.Contains(outcome.failure, "user_script"):
				t.Errorf("the model did not catch it: %s", outcome.failure)
			default:
				t.Logf("%.160s", outcome.failure)
			}
		})
	}
}

func setFlag(t *testing.T, name, value string) {
	t.Helper()
	f := flag.Lookup(name).Value
	old := f.String()
	if err := f.Set(value); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Set(old) }) // it was valid before
}

// A spy takes rapid's report in place of the test.
type spy struct {
	*testing.T
	failure string
}

func (s *spy) Errorf(format string, args ...any) {
	if s.failure == "" {
		s.failure, _, _ = strings.Cut(fmt.Sprintf(format, args...), "\n")
	}
}

func (*spy) Logf(string, ...any) {}
func (*spy) Log(...any)          {}
