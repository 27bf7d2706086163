package provider

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Named returns the built-in classifier of that name, as a config gives it.
func Named(name string) (Classifier, bool) {
	c, ok := builtIn[name]
	return c, ok
}

// Names lists the built-in classifiers.
func Names() []string { return slices.Sorted(maps.Keys(builtIn)) }

var builtIn = map[string]Classifier{
	"http": HTTP, "wechat": WeChat, "wecom": WeCom, "wechatpay": WeChatPay, "alipay": Alipay,
	"stripe": Stripe, "aliyun_sms": AliyunSMS, "tencent_sms": TencentSMS, "twilio": Twilio,
}

// HTTP goes by status and headers alone. 2xx is done; 429, 503 with Retry-After, and 403
// with X-RateLimit-Remaining: 0 slow down; 400 and 422 are permanent; other 5xx are
// unknown; the rest are retried.
var HTTP = Classifier{}

// The tables' shorthand.
var (
	done        = Verdict{Kind: Done}
	quotaSpent  = Verdict{Kind: QuotaSpent}
	unavailable = Verdict{Kind: Unavailable}
	retry       = Verdict{Kind: Retry}
	permanent   = Verdict{Kind: Permanent}
	unknown     = Verdict{Kind: Unknown}

	beijing = time.FixedZone("UTC+8", 8*60*60)
)

func slowDown(scope Scope, wait time.Duration) Verdict { return Verdict{SlowDown, scope, wait} }

// table turns verdicts with lists of codes into codes with their verdicts.
func table(rows map[Verdict]string) map[string]Verdict {
	codes := map[string]Verdict{}
	for verdict, list := range rows {
		for code := range strings.FieldsSeq(list) {
			codes[code] = verdict
		}
	}
	return codes
}

// homemade reports whether JSON without a code is an endpoint's own account of a call,
// such as {"error": "..."}, which must not pass for a provider's plain result.
func homemade(doc gjson.Result) bool {
	return slices.ContainsFunc([]string{"error", "errmsg", "msg", "message", "success"}, func(field string) bool {
		return doc.Get(field).Type != gjson.Null
	})
}

// readError reads an API whose successes are JSON without a code, or empty with 204.
func readError(r Reply, message string, codes ...string) (Said, bool) {
	doc, ok := r.JSON()
	if r.Status/100 == 2 && !doc.Get(message).Exists() {
		return Said{}, (ok && !homemade(doc)) || r.Status == http.StatusNoContent // a "code" is then part of the result
	}
	said := saidIn(doc, message, codes...)
	return said, ok && (len(said.Codes) > 0 || r.Status/100 != 2)
}
