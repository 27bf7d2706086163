package redistest

import (
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/proctest"
)

// Cluster returns a client of a Redis Cluster of one node.
func Cluster(t testing.TB) *redis.ClusterClient {
	t.Helper()
	args := []string{"--cluster-enabled", "yes"}
	if info := Real(t).Client().Info(t.Context(), "server").Val(); !strings.Contains(info, "redis_version:6.") {
		_, port, _ := net.SplitHostPort(proctest.FreeAddr(t))
		args = append(args, "--cluster-port", port)
	}
	server := Real(t, append(args, "--cluster-announce-ip", "127.0.0.1")...)
	node := server.Client()
	expect.NoError(t, node.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	expect.Eventually(t, "the cluster is up", func() bool {
		return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
	})
	rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{server.Addr}})
	t.Cleanup(func() { _ = rdb.Close() })
	return rdb
}
