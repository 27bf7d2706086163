package provider

import (
	"net/http"
	"strings"
	"time"
)

// WeChat reads the errcode of Official Account and Mini Program APIs.
var WeChat = Classifier{
	Read:  readErrcode,
	Reset: beijing,
	Codes: table(map[Verdict]string{
		done:                             "0",
		quotaSpent:                       "45009",
		slowDown(Key, time.Minute):       "45011",
		slowDown(Recipient, time.Second): "43108", // two messages to one user at once
		// Busy, or a stale token, which the SDK refreshes.
		retry: "-1 40001 40014 42001",
		// A bad openid, template or data; no follower or subscriber; no right to write to this user now.
		permanent: "40003 40037 47003 43004 43101 45015 45047",
		// The account's id, secret, IP list, rights, ban, restriction, or pending approval.
		unavailable: "40013 40125 40164 48001 48004 50002 89503",
	}),
}

// WeCom reads the errcode of WeCom (WeChat Work) APIs and group robots.
var WeCom = Classifier{
	Read: readErrcode,
	Codes: table(map[Verdict]string{
		done:                       "0",
		slowDown(Key, time.Minute): "45009", // any frequency limit; a minute is the shortest block
		slowDown(Key, time.Second): "45033", // too many calls at once
		retry:                      "-1 40014 42001",
		permanent:                  "40003 81013",       // a bad member, or no good recipient at all
		unavailable:                "40001 40013 60020", // secret, company id, IP list
	}),
}

// Many successes have no errcode, and some are media. An errcode one level down is a
// reply that an endpoint has wrapped.
func readErrcode(r Reply) (Said, bool) {
	if doc, ok := r.JSON(); ok {
		said := saidIn(doc, "errmsg", "errcode")
		return said, len(said.Codes) > 0 || (!homemade(doc) && !doc.Get("*.errcode").Exists())
	}
	kind, _, _ := strings.Cut(r.Header.Get("Content-Type"), "/")
	return Said{}, kind == "image" || kind == "audio" || kind == "video" || r.Header.Get("Content-Disposition") != ""
}

// WeChatPay reads WeChat Pay's APIv3. Send a refund again only under the same number:
// even a 429 leaves it open whether the first was accepted.
var WeChatPay = Classifier{
	Read: func(r Reply) (Said, bool) { return readError(r, "message", "code") },
	Codes: table(map[Verdict]string{
		slowDown(Key, 0): "RATELIMIT_EXCEEDED RATELIMIT_EXCEED RATE_LIMITED FREQUENCY_LIMITED",
		unknown:          "SYSTEM_ERROR BANK_ERROR BANKERROR",
		retry:            "NOT_ENOUGH", // until the account is topped up
		permanent:        "PARAM_ERROR INVALID_REQUEST RESOURCE_NOT_EXISTS USER_ACCOUNT_ABNORMAL ORDER_CLOSED OUT_TRADE_NO_USED",
		unavailable:      "SIGN_ERROR NO_AUTH MCH_NOT_EXISTS",
	}),
	Statuses: map[int]Verdict{
		http.StatusAccepted:     unknown, // not yet processed: the same request is to be repeated
		http.StatusUnauthorized: unavailable,
	},
}
