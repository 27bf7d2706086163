package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/provider"
	"github.com/sluice/sluice/worker"
)

// A Code says what one of a provider's result codes means.
type Code struct {
	Code string `mapstructure:"code"`
	// Is names a [provider.Kind], such as "slow_down".
	Is string `mapstructure:"is"`
	// Scope, a [provider.Scope], and Wait go with a slow-down.
	Scope string        `mapstructure:"scope"`
	Wait  time.Duration `mapstructure:"wait"`
}

// Classifier returns what reads the endpoint's replies.
func (h HTTP) Classifier() provider.Classifier {
	c, _ := provider.Named(h.Provider)
	if h.CodeField != "" {
		c.Read = provider.Fields(h.CodeField, "@this")
	}
	codes := map[string]provider.Verdict{}
	for _, code := range h.Codes {
		codes[code.Code] = provider.Verdict{Kind: provider.Kind(code.Is), Scope: provider.Scope(code.Scope), Wait: code.Wait}
	}
	return c.With(codes)
}

func (h HTTP) checkReplies(q worker.Queue) error {
	c, known := provider.Named(cmp.Or(h.Provider, "http"))
	isRecipients := func(l worker.Limit) bool {
		return l.Use == h.Recipient || (l.Use == "" && l.Name == h.Recipient && len(l.Per) > 0)
	}
	switch {
	case !known:
		return fmt.Errorf("provider: %q is unknown: use one of %q, or describe yours with code_field and codes", h.Provider, provider.Names())
	case len(h.Codes) > 0 && c.Read == nil && h.CodeField == "":
		return errors.New("codes: nothing says where a reply has its code: set provider or code_field")
	case h.CodeField != "" && c.Read == nil && !slices.ContainsFunc(h.Codes, func(c Code) bool { return c.Is == string(provider.Done) }):
		return errors.New("codes: none means success: add one such as {code: 0, is: done}")
	case h.Recipient != "" && !slices.ContainsFunc(q.Limits, isRecipients):
		return fmt.Errorf("recipient: the queue has no limit %q with per: name the one that is counted per recipient", h.Recipient)
	}
	for i, code := range h.Codes {
		if slices.ContainsFunc(h.Codes[:i], func(other Code) bool { return other.Code == code.Code }) {
			return fmt.Errorf("codes[%d].code: %q is given twice: keep one", i, code.Code)
		}
		if err := code.check(); err != nil {
			return fmt.Errorf("codes[%d].%w", i, err)
		}
	}
	return nil
}

func (c Code) check() error {
	kinds := []provider.Kind{provider.Done, provider.SlowDown, provider.QuotaSpent, provider.Unavailable, provider.Retry, provider.Permanent, provider.Unknown}
	scopes := []provider.Scope{provider.Recipient, provider.Key, provider.Queue}
	switch kind := provider.Kind(c.Is); {
	case c.Code == "":
		return errors.New("code: it is missing: give the provider's code, such as 45009")
	case !slices.Contains(kinds, kind):
		return fmt.Errorf("is: %q is unknown: use one of %q", c.Is, kinds)
	case kind != provider.SlowDown && (c.Scope != "" || c.Wait != 0):
		return errors.New("is: only slow_down has a scope and a wait: remove them")
	case c.Scope != "" && !slices.Contains(scopes, provider.Scope(c.Scope)):
		return fmt.Errorf("scope: %q is unknown: use one of %q", c.Scope, scopes)
	}
	return nil
}
