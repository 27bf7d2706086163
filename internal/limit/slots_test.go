package limit_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/redistest"
)

func owner(n int) string { return fmt.Sprintf("%032d", n) }

func TestScripts(t *testing.T) {
	redistest.Conform(t, map[string]func(*testing.T, *redis.Client){
		"the count follows the leases": func(t *testing.T, rdb *redis.Client) {
			wire := parse(t, limit.Spec{Slots: 2}).Wire(time.Time{})
			granted := func(now int64, owners ...int) (count int) {
				for _, n := range owners {
					if drive(t, t, rdb, wire, now, op{Cost: 1, Owner: owner(n)})[0].last > 0 {
						count++
					}
				}
				return count
			}
			if n := granted(epoch, 1, 2, 3); n != 2 {
				t.Fatalf("%d hold 2 slots", n)
			}
			// One script renews a lease and releases it twice; the next tries again.
			drive(t, t, rdb, wire, epoch, op{Renew: owner(1)}, op{Release: owner(1)})
			again := drive(t, t, rdb, wire, epoch, op{Release: owner(1)}, op{Renew: owner(1)})
			if n := granted(epoch+5*second, 4, 5); n != 1 || again[1].last != 0 {
				t.Fatalf("a release freed %d slots, and its lease could be renewed %d times", n, again[1].last)
			}
			if n := granted(epoch+10*second, 6, 7); n != 1 {
				t.Fatalf("an expiry freed %d slots", n)
			}
		},
		"a cost is refused only if it can never fit": func(t *testing.T, rdb *redis.Client) {
			l := parse(t, limit.Spec{Window: "10/s", Tiers: []limit.Tier{{Size: 9000, Keys: []string{"big"}}}})
			expect.NoError(t, rdb.HSet(t.Context(), l.TiersKey(), "big", 9000).Err())
			expect.NoError(t, limit.Control(rdb, l.Name).SetSize(t.Context(),
				limit.Override{Key: []string{"raised"}, Size: 20_000, For: time.Hour},
				limit.Override{Key: []string{"lowered"}, Size: 2, For: time.Hour},
				limit.Override{Key: []string{"small"}, Size: 2},
				limit.Override{Key: []string{"closed"}}))
			for _, test := range []struct {
				value string
				most  int
			}{{"usual", 10}, {"big", limit.MaxWindowCost}, {"raised", limit.MaxWindowCost}, {"lowered", 10}, {"small", 2}, {"closed", 10}} {
				got := drive(t, t, rdb, l.Wire(time.Now()), time.Now().UnixMicro(), op{Value: test.value, Cost: test.most}, op{Value: test.value, Cost: test.most + 1})
				if got[0].at < 0 || got[1].at >= 0 {
					t.Errorf("%s: costs of %d and one more got %v", test.value, test.most, got)
				}
			}
		},
	})
}
