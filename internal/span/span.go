// Package span reads lengths of time as people type them, in files, flags and requests.
package span

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	days   = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(?:ays?)?`)
	months = regexp.MustCompile(`^[\d.]+M$`)
)

// Parse is [time.ParseDuration] with days of 24 hours, as in "30d" or "1d12h". It ignores
// case and spaces, and refuses a negative length.
func Parse(text string) (time.Duration, error) {
	s := strings.Join(strings.Fields(text), "")
	if months.MatchString(s) {
		return 0, fmt.Errorf("%q could be minutes or months: write m for minutes, or give days, such as 30d", text)
	}
	s = strings.ToLower(s)
	if match := days.FindStringSubmatch(s); match != nil {
		n, _ := strconv.ParseFloat(match[1], 64) // if it is too large, so are the hours
		s = strconv.FormatFloat(24*n, 'f', 9, 64) + "h" + s[len(match[0]):]
	}
	switch d, err := time.ParseDuration(s); {
	case err != nil:
		return 0, fmt.Errorf("%q is not a length of time: give a number with a unit, such as 500ms, 10s, 5m, 2h or 30d", text)
	case d < 0:
		return 0, fmt.Errorf("%q is negative: leave out the minus", text)
	default:
		return d, nil
	}
}

// A Flag is a length of time on the command line.
type Flag struct{ time.Duration }

// Set parses the flag's argument.
func (f *Flag) Set(text string) (err error) {
	f.Duration, err = Parse(text)
	return err
}

// String gives a length that is not set as 0, which a command's help does not show as a default.
func (f Flag) String() string {
	if f.Duration == 0 {
		return "0"
	}
	return f.Duration.String()
}

// Type names the argument in a command's help.
func (*Flag) Type() string { return "time" }
