package httpapi

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"regexp"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sluice/sluice/internal/span"
)

// The types here refuse a value as a [json.UnmarshalTypeError], to which the decoder
// adds the field's name.
func refuse[T any](value []byte) error {
	return &json.UnmarshalTypeError{Value: string(value), Type: reflect.TypeFor[T]()}
}

// expected says what a field of the type takes.
func expected(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[duration]():
		return `a length of time with a unit, such as "30s", "1h30m" or "7d"`
	case reflect.TypeFor[instant]():
		return `a time in RFC 3339, such as "2030-01-31T09:00:00+08:00"`
	case reflect.TypeFor[text](), reflect.TypeFor[word]():
		return "some text or a whole number, or leave it out"
	case reflect.TypeFor[binary]():
		return "text in base64"
	}
	switch t.Kind() {
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Map, reflect.Struct:
		return "an object"
	default:
		return "a whole number"
	}
}

// fromString parses a JSON string.
func fromString[T, V any](data []byte, parse func(string) (V, error)) (V, error) {
	var s string
	if json.Unmarshal(data, &s) == nil {
		if value, err := parse(s); err == nil {
			return value, nil
		}
	}
	return *new(V), refuse[T](data)
}

type duration struct{ time.Duration }

func (d *duration) UnmarshalJSON(data []byte) (err error) {
	d.Duration, err = fromString[duration](data, span.Parse)
	return err
}

func (duration) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Examples: []any{"30s"}}
}

type instant struct{ time time.Time }

func (i *instant) UnmarshalJSON(data []byte) (err error) {
	i.time, err = fromString[instant](data, func(s string) (time.Time, error) { return time.Parse(time.RFC3339, s) })
	return err
}

func (instant) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Format: "date-time"}
}

type binary []byte

func (b *binary) UnmarshalJSON(data []byte) (err error) {
	*b, err = fromString[binary](data, base64.StdEncoding.DecodeString)
	return err
}

// text is a string, or a whole number as it was written: 42 and "42" are one key.
type text string

var wholeNumber = regexp.MustCompile(`^-?\d+$`)

func (t *text) UnmarshalJSON(data []byte) error {
	switch {
	case data[0] == '"':
		return json.Unmarshal(data, (*string)(t))
	case wholeNumber.Match(data):
		*t = text(data)
		return nil
	}
	return refuse[text](data)
}

func (text) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeInteger}}}
}

// A word is text that is not empty. A script's unset variable must not read as a
// field left out, which would select more jobs than were meant.
type word string

func (w *word) UnmarshalJSON(data []byte) error {
	if (*text)(w).UnmarshalJSON(data) != nil || *w == "" {
		return refuse[word](data)
	}
	return nil
}

func (word) Schema(r huma.Registry) *huma.Schema { return text("").Schema(r) }

// A number may come as text, as it does in a query or from a header.
type number int64

func (n *number) UnmarshalJSON(data []byte) error {
	var digits text
	_ = digits.UnmarshalJSON(data) // if that fails, so does the rest
	value, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil {
		return refuse[number](data)
	}
	*n = number(value)
	return nil
}

func (number) Schema(r huma.Registry) *huma.Schema { return text("").Schema(r) }

func stringsOf(texts []text) (all []string) {
	for _, t := range texts {
		all = append(all, string(t))
	}
	return all
}
