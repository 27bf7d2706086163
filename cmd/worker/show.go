package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
)

// show prints the value as JSON, or else calls forPeople.
func show[T any](op *operation, value T, forPeople func(table)) error {
	if op.asJSON {
		text, err := json.Marshal(value)
		if err == nil {
			_, err = fmt.Fprintln(op.out, printable(string(text), jsonEscape))
		}
		return err
	}
	t := table{tabwriter.NewWriter(op.out, 0, 0, 2, ' ', 0)}
	forPeople(t)
	return t.Flush()
}

// A table lines up the rows between two empty ones.
type table struct{ *tabwriter.Writer }

func (t table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = printable(cell, goEscape)
	}
	fmt.Fprintln(t, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
}

// field adds a row unless the value is empty.
func (t table) field(name, value string) {
	if value != "" {
		t.row(name, value)
	}
}

// heading begins a table of n rows, if there are any.
func (t table) heading(n int, names ...string) {
	if n > 0 {
		t.row()
		t.row(names...)
	}
}

// printable escapes what a terminal would obey or hide rather than show.
func printable(text string, escape func(rune) string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(escape(r))
		}
	}
	return safe.String()
}

func goEscape(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") }

func jsonEscape(r rune) (text string) {
	for _, unit := range utf16.AppendRune(nil, r) {
		text += fmt.Sprintf(`\u%04x`, unit)
	}
	return text
}

// moment gives a time with its distance from now, or nothing for the zero time.
func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	distance := time.Until(t).Round(time.Second)
	if t.Before(time.Now()) {
		return fmt.Sprintf("%s (%s ago)", t.Format(time.RFC3339), -distance)
	}
	return fmt.Sprintf("%s (in %s)", t.Format(time.RFC3339), distance)
}
