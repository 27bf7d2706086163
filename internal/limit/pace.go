package limit

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/internal/script"
)

var paceScript = script.Load("pace.lua", Lua)

// Pace returns the share of its configured rate, up to 1, at which a published limit
// now runs for a key. Only an adaptive rate runs below 1.
func (c Controls) Pace(ctx context.Context, key ...string) (float64, error) {
	l, _, err := Definition(ctx, c.rdb, c.name)
	if err != nil || !l.Adaptive {
		return 1, err
	}
	span := (l.Period + l.Margin()).Microseconds()
	millionths, err := paceScript.Run(ctx, c.rdb, script.Keys(Key(c.name)), Key(c.name), span, Value(key...)).Int()
	if err != nil {
		return 1, fmt.Errorf("read limit %q: %w", c.name, err)
	}
	return float64(millionths) / 1e6, nil
}

// ResetPace puts an adaptive rate back to what is configured, for one key.
func (c Controls) ResetPace(ctx context.Context, key ...string) error {
	if err := c.rdb.Del(ctx, Key(c.name)+":a:"+Value(key...)).Err(); err != nil {
		return fmt.Errorf("change limit %q: %w", c.name, err)
	}
	return nil
}
