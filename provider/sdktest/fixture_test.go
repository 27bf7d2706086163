package sdktest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/provider"
)

// toStandIn sends every request to one loopback address, whatever host an SDK names.
type toStandIn struct{ server *httptest.Server }

func (s toStandIn) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL.Scheme, req.URL.Host = "http", s.server.Listener.Addr().String()
	return s.server.Client().Transport.RoundTrip(req)
}

// clientFor returns a client that reaches only the stand-in, and the stand-in's URL.
func clientFor(t *testing.T, rdb *redis.Client, standIn http.Handler, c provider.Config) (*http.Client, string) {
	server := httptest.NewServer(standIn)
	t.Cleanup(server.Close)
	c.Base = toStandIn{server}
	transport, err := provider.NewTransport(rdb, c)
	expect.NoError(t, err)
	return &http.Client{Transport: transport}, server.URL
}
