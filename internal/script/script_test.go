package script

import "testing"

func TestPruneDropsFunctionsThatOnlyDroppedOnesCall(t *testing.T) {
	define := func(name, body string) string { return "local function " + name + "()\n  " + body + "\nend\n" }
	one, two := define("one", "return 1"), define("two", "return one() + 1")
	lone, idle := define("three", "return 3"), define("idle", "return three()")
	if got, want := prune("\n"+one+lone+two+idle+"return two()\n"), "\n"+one+two+"return two()\n"; got != want {
		t.Errorf("got:%s\nwant:%s", got, want)
	}
}
