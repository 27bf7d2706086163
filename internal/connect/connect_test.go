package connect_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/connect"
	"github.com/sluice/sluice/internal/proctest"
	"github.com/sluice/sluice/internal/redistest"
)

// wantError checks that err says each of want, and nothing of the password.
func wantError(t *testing.T, err error, want ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", want)
	}
	for _, w := range want {
		if !strings.Contains(err.Error(), w) {
			t.Errorf("error %q lacks %q", err, w)
		}
	}
	if strings.Contains(err.Error(), "hunter") {
		t.Errorf("error %q shows the password", err)
	}
}

func open(t *testing.T, url string) redis.UniversalClient {
	t.Helper()
	rdb, err := connect.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { rdb.Close() })
	return rdb
}

func TestParseNamesTheAddressesAlone(t *testing.T) {
	for url, want := range map[string]string{
		"redis://db":                                            "db:6379",
		"rediss://me:hunter%2F@db:6380/2":                       "db:6380",
		"unix:///run/redis.sock":                                "/run/redis.sock",
		"redis://:hunter@a:1?addr=b:2":                          "a:1, b:2 (Cluster)",
		"redis://a:1?master_name=m&addr=b:2&password=hunter%40": `a:1, b:2 (Sentinel, master "m")`,
	} {
		if target, err := connect.Parse(url); err != nil || target.String() != want {
			t.Errorf("Parse(%q) = %v, %v; want %s", url, target, err, want)
		}
	}
}

func TestMalformedURLsKeepThePasswordSecret(t *testing.T) {
	for url, want := range map[string]string{
		"":                              "redis://host:port",
		"db:6379":                       "redis://host:port",
		"hunter@db:6379":                "redis://host:port",
		"http://me:hunter@db":           "redis://host:port",
		"redis://:hunter@":              "no host",
		"redis://:hunter/2@db":          "percent-encode",
		"redis://me:12/hunter@db":       "percent-encode",
		"redis://me:12?hunter@db":       "percent-encode",
		"redis://me:12#hunter@db":       "percent-encode",
		"redis://:hunter%zz@db":         "percent-encode",
		"redis://:hunter@db/first":      "database number",
		"redis://:hunter@db?poolsize=1": "poolsize",
	} {
		t.Run(url, func(t *testing.T) {
			_, err := connect.Parse(url)
			wantError(t, err, want)
		})
	}
}

func TestUnreachableRedisIsNamedWithTheRemedy(t *testing.T) {
	t.Parallel()
	addr := proctest.FreeAddr(t)
	for query, remedy := range map[string]string{"": "--redis", "?master_name=m": "master_name", "?addr=" + addr: "Cluster"} {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			_, err := connect.Open(t.Context(), "redis://:hunter@"+addr+query)
			wantError(t, err, addr, remedy)
		})
	}
}

func TestASilentServerIsGivenUpOn(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	_, err = connect.Open(t.Context(), "redis://"+silent.Addr().String()+"?read_timeout=1m")
	wantError(t, err, silent.Addr().String(), "no answer", "TLS")
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	server := redistest.Real(t, "--requirepass", "hunter/2")
	for _, credentials := range []string{"", ":hunter3@"} {
		_, err := connect.Open(t.Context(), "redis://"+credentials+server.Addr)
		wantError(t, err, server.Addr, "user and password")
	}
	open(t, "redis://:hunter%2F2@"+server.Addr)
}

func TestOneNodeLeadsToItsCluster(t *testing.T) {
	t.Parallel()
	rdb := open(t, "redis://"+redistest.Cluster(t).Options().Addrs[0]+"/0")
	if _, ok := rdb.(*redis.ClusterClient); !ok {
		t.Errorf("got a %T, want a Cluster client", rdb)
	}
	if err := rdb.Set(t.Context(), "key", 1, 0).Err(); err != nil {
		t.Error(err)
	}
}

func TestSentinelLeadsToItsMaster(t *testing.T) {
	t.Parallel()
	master := redistest.Real(t)
	conf := proctest.File(t, "sentinel.conf", fmt.Sprintf("sentinel monitor main %s 1\n", strings.Replace(master.Addr, ":", " ", 1)))
	sentinel := redistest.Real(t, conf, "--sentinel")

	_, err := connect.Open(t.Context(), "redis://"+sentinel.Addr)
	wantError(t, err, "is a Sentinel", "master_name")

	open(t, "redis://"+sentinel.Addr+"?master_name=main").Set(t.Context(), "key", "value", 0)
	if got := master.Client().Get(t.Context(), "key").Val(); got != "value" {
		t.Errorf("the master holds %q, want the value that was written", got)
	}
}
