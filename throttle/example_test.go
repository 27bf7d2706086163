package throttle_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/throttle"
)

// connect stands in for redis.NewClient with a server's address.
func connect() (rdb *redis.Client, stop func()) {
	server, err := miniredis.Run()
	if err != nil {
		log.Fatal(err)
	}
	rdb = redis.NewClient(&redis.Options{Addr: server.Addr()})
	return rdb, func() { rdb.Close(); server.Close() }
}

func Example() {
	rdb, stop := connect()
	defer stop()

	codes, err := throttle.Config{Timeout: 5 * time.Second}.New(rdb,
		throttle.Limit{Name: "account", Rate: "100/s", Burst: 100},
		throttle.Limit{Name: "phone", Window: "2/h", Per: "phone"},
	)
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		d, err := codes.Allow(context.Background(), "13800000000")
		switch {
		case err != nil:
			log.Fatal(err)
		case d.Allowed:
			fmt.Println("send;", d.Remaining, "left")
		default:
			fmt.Println("refused by", d.Limit, "for", d.RetryAfter.Round(time.Minute))
		}
	}
	// Output:
	// send; 1 left
	// send; 0 left
	// refused by phone for 1h0m0s
}

func ExampleControl() {
	rdb, stop := connect()
	defer stop()
	ctx := context.Background()

	api, err := throttle.Config{Timeout: 5 * time.Second}.New(rdb, throttle.Limit{Name: "api", Window: "10/m", Per: "user"})
	if err != nil {
		log.Fatal(err)
	}
	if err := throttle.Control(rdb, "api").SetSize(ctx, throttle.Override{Key: []string{"ann"}, Size: 50, For: time.Hour}); err != nil {
		log.Fatal(err)
	}
	for _, user := range []string{"ann", "bob"} {
		d, err := api.Peek(ctx, user)
		fmt.Println(user, d.Size, err)
	}
	// Output:
	// ann 50 <nil>
	// bob 10 <nil>
}

func ExampleLockout() {
	rdb, stop := connect()
	defer stop()

	logins, err := throttle.Config{Timeout: 5 * time.Second}.NewLockout(rdb, throttle.LockoutRule{Name: "login", Failures: 2})
	if err != nil {
		log.Fatal(err)
	}
	for _, password := range []string{"123456", "qwerty", "correct horse"} {
		ok, err := logins.Try(context.Background(), "ann", func() (bool, error) { return password == "correct horse", nil })
		fmt.Println("logged in:", ok, "locked:", err != nil)
	}
	// Output:
	// logged in: false locked: false
	// logged in: false locked: false
	// logged in: false locked: true
}
