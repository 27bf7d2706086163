package limit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/script"
)

var (
	controlScript = script.Load("control.lua", Lua)
	listingScript = script.Load("listing.lua", Lua)
)

// controlBatch is how many keys one script changes, which takes Redis about a millisecond.
const controlBatch = 256

// ErrUndefined reports a limit that no worker has published.
var ErrUndefined = errors.New("no worker has published this limit")

// Definition returns the named limit as workers published it, and that JSON.
func Definition(ctx context.Context, rdb redis.UniversalClient, name string) (l Limit, text []byte, err error) {
	text, err = rdb.Get(ctx, DefinitionKey(name)).Bytes()
	if errors.Is(err, redis.Nil) {
		return l, nil, fmt.Errorf("limit %q: %w: write it as queue/limit, and start a worker of that queue", name, ErrUndefined)
	}
	if err == nil {
		err = json.Unmarshal(text, &l)
	}
	return l, text, err
}

// Controls change one limit at run time, for every queue and process that uses it.
// Changes apply within a second, and are stored apart from the limit's
// definition, so they outlive restarts and new configs.
//
// A key holds one text for each field that the limit is counted per, and none
// for a limit that covers everything.
type Controls struct {
	rdb  redis.UniversalClient
	name string
}

// Control returns the controls of the named limit, which need not exist yet.
func Control(rdb redis.UniversalClient, name string) Controls { return Controls{rdb, name} }

// An Override gives one key a size of its own.
type Override struct {
	Key []string
	// Size replaces the limit's count or its number of slots. At 0 the key is closed.
	Size int
	// For is how long the override lasts. At 0 it lasts until it is cleared.
	For time.Duration
}

// An Entry is an override or a hold that is in force. A hold's size is 0.
type Entry struct {
	// Key is as it was given. One of over 200 bytes is listed, and can be cleared, as its hash.
	Key  []string
	Size int
	// Until is zero if the entry lasts until it is cleared.
	Until time.Time
}

// SetSize stores any number of overrides. After an error, some may be stored, and
// the call can be repeated. At Redis's memory cap, only one at a time is accepted.
func (c Controls) SetSize(ctx context.Context, overrides ...Override) error {
	for _, o := range overrides {
		if o.Size < 0 || o.Size > MaxSize {
			return fmt.Errorf("size: %d for key %q is out of range: give a number from 0 to %d", o.Size, o.Key, MaxSize)
		}
		if o.For < 0 {
			return fmt.Errorf("for: %s for key %q has passed: give a time such as 1h, or 0 for no end", o.For, o.Key)
		}
	}
	for some := range slices.Chunk(overrides, controlBatch) {
		if err := c.run(ctx, "set_size", some...); err != nil {
			return err
		}
	}
	return nil
}

// ClearSize removes a key's override, if it has one.
func (c Controls) ClearSize(ctx context.Context, key ...string) error {
	return c.run(ctx, "clear_size", Override{Key: key})
}

// Hold allows a key nothing for the given time. It never shortens an earlier hold.
func (c Controls) Hold(ctx context.Context, length time.Duration, key ...string) error {
	if length <= 0 {
		return fmt.Errorf("a hold of %s holds nothing: give a time such as 30s", length)
	}
	return c.run(ctx, "hold", Override{Key: key, For: length})
}

// ClearHold ends a key's hold, if it has one.
func (c Controls) ClearHold(ctx context.Context, key ...string) error {
	return c.run(ctx, "clear_hold", Override{Key: key})
}

// Sizes returns a page of the overrides. Start with the cursor 0, and go on with
// the one returned until that is 0. As with Redis's SCAN, a page may be empty,
// and an entry may come twice.
func (c Controls) Sizes(ctx context.Context, cursor uint64) (page []Entry, next uint64, err error) {
	return c.list(ctx, "HSCAN", SizesKey(c.name), cursor)
}

// Holds returns a page of the holds, in the way of [Controls.Sizes].
func (c Controls) Holds(ctx context.Context, cursor uint64) (page []Entry, next uint64, err error) {
	return c.list(ctx, "ZSCAN", HoldsKey(c.name), cursor)
}

func (c Controls) run(ctx context.Context, verb string, changes ...Override) error {
	if err := CheckName(c.name); err != nil {
		return fmt.Errorf("limit: %w", err)
	}
	args := []any{verb, c.name, Key(c.name)}
	for _, o := range changes {
		values := Meanings(o.Key...)
		if verb != "clear_size" && verb != "clear_hold" {
			values = values[:1]
		}
		for _, value := range values {
			args = append(args, value, o.Size, max(o.For.Microseconds(), min(int64(o.For), 1)))
		}
	}
	if err := controlScript.Run(ctx, c.rdb, script.Keys(Key(c.name)), args...).Err(); err != nil {
		return fmt.Errorf("change limit %q: %w", c.name, err)
	}
	return nil
}

func (c Controls) list(ctx context.Context, command, key string, cursor uint64) (page []Entry, next uint64, err error) {
	if err := CheckName(c.name); err != nil {
		return nil, 0, fmt.Errorf("limit: %w", err)
	}
	reply := script.Read(listingScript.Run(ctx, c.rdb, script.Keys(key), command, key, cursor))
	following := reply.Text()
	for reply.More() {
		var entry Entry
		if value := reply.Text(); value != "" {
			entry.Key = Fields(value)
		}
		entry.Size, entry.Until = int(reply.Int()), reply.Time()
		page = append(page, entry)
	}
	if err := reply.Err(); err != nil {
		return nil, 0, fmt.Errorf("list limit %q: %w", c.name, err)
	}
	next, err = strconv.ParseUint(following, 10, 64)
	return page, next, err
}
