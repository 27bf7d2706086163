package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sluice/sluice/worker"
)

const handlerField = "handler"

// Handler says what the worker command does with a queue's jobs. Go programs
// register their own handlers instead.
type Handler struct {
	HTTP HTTP `mapstructure:"http"`
}

// HTTP describes the endpoint to which each job's payload is posted.
type HTTP struct {
	URL string `mapstructure:"url"`
	// Timeout bounds each request. The default is 30 s.
	Timeout time.Duration `mapstructure:"timeout"`
	// Headers are sent with each request. Their names are in lower case.
	Headers map[string]string `mapstructure:"headers"`
	// Secrets, each "whsec_" and base64, sign every request as Standard Webhooks describes.
	// Give two while changing one.
	Secrets []string `mapstructure:"secrets"`
	// MaxResult is how many bytes of a successful reply are kept as the job's result.
	// The default is 64 KiB.
	MaxResult *int `mapstructure:"max_result"`

	// Provider names the built-in classifier of the replies, one of [provider.Names].
	Provider string `mapstructure:"provider"`
	// CodeField is the dotted path of the result code in the JSON of any other provider.
	CodeField string `mapstructure:"code_field"`
	// Codes add to the provider's table, or change it.
	Codes []Code `mapstructure:"codes"`
	// Recipient names the queue's limit to hold when the provider refuses one recipient.
	Recipient string `mapstructure:"recipient"`
}

// CheckHandlers refuses a configuration in which a queue has no handler.
func (c Config) CheckHandlers() error {
	for i, q := range c.Worker.Queues {
		if _, ok := c.Handlers[q.Name]; !ok {
			return fmt.Errorf(`queues[%d].handler: queue %q has none: add handler: {http: {url: "http://127.0.0.1:9000/jobs"}}`, i, q.Name)
		}
	}
	return nil
}

// handlers decodes the handler field of each queue, which [worker.Queue] lacks.
func handlers(file fields, queues []worker.Queue) (map[string]Handler, error) {
	var blocks []fields
	if err := decode("queues", file["queues"], &blocks); err != nil {
		return nil, err
	}
	byQueue := map[string]Handler{}
	for i, block := range blocks {
		if block[handlerField] == nil {
			continue
		}
		var h Handler
		path := fmt.Sprintf("queues[%d].%s", i, handlerField)
		if err := decode(path, block[handlerField], &h); err != nil {
			return nil, err
		}
		if err := cmp.Or(h.HTTP.check(), h.HTTP.checkReplies(queues[i])); err != nil {
			return nil, fmt.Errorf("%s.http.%w", path, err)
		}
		byQueue[queues[i].Name] = h
	}
	return byQueue, nil
}

var (
	headerName = regexp.MustCompile("^[a-z0-9!#$%&'*+.^_`|~-]+$")
	ownHeader  = regexp.MustCompile(`^(sluice-.*|idempotency-key|content-length|transfer-encoding)$`)
)

// check keeps the URL and the headers' values out of its errors: they may hold secrets.
func (h HTTP) check() error {
	if u, err := url.Parse(h.URL); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return errors.New("url: give the endpoint's whole URL, such as http://127.0.0.1:9000/jobs")
	}
	if most := h.MaxResult; most != nil && (*most < 0 || *most > worker.MaxResult) {
		return fmt.Errorf("max_result: %d is out of range: give a number of bytes from 0 to %d", *most, worker.MaxResult)
	}
	for i, secret := range h.Secrets {
		if _, err := webhooks.NewWebhook(secret); err != nil || !strings.HasPrefix(secret, "whsec_") {
			return fmt.Errorf("secrets[%d]: give whsec_ and then base64, as from: openssl rand -base64 32", i)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.Headers)) {
		switch {
		case !headerName.MatchString(name):
			return errors.New("headers: write each as Name: value, with only letters, digits and hyphens in the name")
		case ownHeader.MatchString(name):
			return fmt.Errorf("headers: %s is set for each job: remove it", name)
		case strings.ContainsFunc(h.Headers[name], unicode.IsControl):
			return fmt.Errorf("headers: the value of %s has a line break or control character: remove it", name)
		}
	}
	return nil
}
