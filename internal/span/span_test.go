package span_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/span"
)

func TestLengthsAsPeopleTypeThem(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"0": 0, "500ms": 500 * time.Millisecond, "10 S": 10 * time.Second, "1H30M": 90 * time.Minute,
		"30d": 30 * day, "1 day": day, "7 Days": 7 * day, "1d12h": 36 * time.Hour, "0.1d": 144 * time.Minute,
	} {
		if got, err := span.Parse(text); got != want || err != nil {
			t.Errorf("%q = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"": "unit", "30": "unit", "d": "unit", "1d12": "unit", "1d-1h": "unit", "2w": "30d", "999999d": "not a length",
		"3M": "minutes or months", "-5m": "negative",
	} {
		if got, err := span.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q = %v, %v; want %q", text, got, err, want)
		}
	}
}
