package throttle

import (
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/limit"
)

// A Limit has one of Rate, Window, Quota and Use, or only Hours. Counts read
// "100/s", "20/m", "5/h", "10/day", "2/3s" or "0.5/s".
type Limit struct {
	// Name identifies the limit in Redis: limiters with one name share one count.
	// On Cluster, the limits of a limiter need one owner, as in "api/ip" and "api/user".
	Name string
	// Per counts the limit apart for each key, and says what the key is, such as
	// "phone" or "signature, phone". Without it, the limit covers all calls together.
	Per string

	// Rate spaces permits evenly: a leaky bucket.
	Rate string
	// Burst lets a rate grant so many at once after a rest: a token bucket.
	Burst int
	// Warmup is how long a rate takes to climb from a tenth to full after idling.
	Warmup time.Duration

	// Window allows the count in any sliding period, however close together. It
	// stores an entry for each permit.
	Window string
	// Buckets makes a window count in so many parts, in constant memory. It then
	// never allows more, but a permit may count for one part too long.
	Buckets int

	// Quota allows the count in each period of the clock or calendar: a fixed window.
	Quota string
	// Zone is the time zone of Quota, Hours and Schedule, such as "Asia/Shanghai".
	// The default is UTC.
	Zone string
	// Hours closes the limit outside the given ranges, such as "08:00-22:00".
	Hours string
	// Schedule gives the limit other sizes at some hours.
	Schedule []Span

	// Use draws on a limit that workers publish, such as "sms/account" for the limit
	// account of the queue sms, and follows changes to it. Only Per and Share go with it.
	Use string
	// Share caps all direct callers that give one to that part of the limit in
	// Use, such as 0.3, so that they cannot starve the queue.
	Share float64
}

type (
	// A Span gives a limit another Size during some Hours of each day, such as "22:00-08:00".
	Span = limit.Span
	// Controls change one limit for every queue and process that uses it, within a second
	// and across restarts. A key has one text for each field in the limit's Per. The methods are:
	//
	//	SetSize(ctx, ...Override), ClearSize(ctx, key...)    give keys sizes of their own
	//	Hold(ctx, length, key...), ClearHold(ctx, key...)    allow a key nothing for a time
	//	Sizes(ctx, cursor), Holds(ctx, cursor)               list entries, from cursor 0 until it is 0 again
	//	Pace(ctx, key...), ResetPace(ctx, key...)            read and restore an adaptive rate's share
	Controls = limit.Controls
	// An Override gives one Key a Size of its own, For a time or for good.
	Override = limit.Override
	// An Entry is an override or a hold that is in force: its Key, its Size, and Until when.
	Entry = limit.Entry
)

// Control returns the run-time controls of the named limit, a queue's or a limiter's.
func Control(rdb redis.UniversalClient, name string) Controls { return limit.Control(rdb, name) }
