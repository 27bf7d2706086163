// Package permittest has what the tests of throttle, semaphore and provider share.
package permittest

import (
	"encoding/json"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/limit"
)

// Publish stores a limit's definition as a worker does.
func Publish(t testing.TB, rdb redis.UniversalClient, spec limit.Spec, per ...string) {
	t.Helper()
	l := expect.Value(spec.Parse())(t)
	l.Per = append([]string{}, per...)
	expect.NoError(t, rdb.Set(t.Context(), limit.DefinitionKey(l.Name), expect.Value(json.Marshal(l))(t), 0).Err())
}
