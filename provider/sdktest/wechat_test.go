package sdktest

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/silenceper/wechat/v2/cache"
	"github.com/silenceper/wechat/v2/credential"
	"github.com/silenceper/wechat/v2/officialaccount/config"
	account "github.com/silenceper/wechat/v2/officialaccount/context"
	"github.com/silenceper/wechat/v2/officialaccount/message"
	"github.com/silenceper/wechat/v2/util"

	"github.com/sluice/sluice/internal/expect"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/standin"
	"github.com/sluice/sluice/internal/workertest"
	"github.com/sluice/sluice/provider"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/throttle"
	"github.com/sluice/sluice/worker"
)

// useWeChat points the SDK, whose client and URLs are global, at a stand-in.
func useWeChat(t *testing.T, rdb *redis.Client, c provider.Config, accounts ...standin.Account) *standin.WeChat {
	wechat := standin.NewWeChat(accounts...)
	client, base := clientFor(t, rdb, wechat, c)
	util.DefaultHTTPClient = client // what the SDK's SetHTTPClient does
	util.SetURIModifier(func(uri string) string { return strings.Replace(uri, "https://api.weixin.qq.com", base, 1) })
	return wechat
}

func templatesOf(t *testing.T, a standin.Account) *message.Template {
	tokens := credential.NewDefaultAccessToken(a.AppID, a.Secret, credential.CacheKeyOfficialAccountPrefix, cache.NewMemory())
	_, err := tokens.GetAccessToken() // the SDK's cache is not safe to fill from several goroutines
	expect.NoError(t, err)
	return message.NewTemplate(&account.Context{Config: &config.Config{AppID: a.AppID}, AccessTokenHandle: tokens})
}

func TestWeChatsSDKKeepsToEachAccountsQuota(t *testing.T) {
	quota := standin.Window{Size: 10, Period: time.Second}
	accounts := []standin.Account{{AppID: "wx1", Secret: "s1", Frequency: quota, Daily: 99}, {AppID: "wx2", Secret: "s2", Frequency: quota, Daily: 99}}
	wechat := useWeChat(t, redistest.New(t), provider.Config{
		Replies: provider.WeChat,
		Keys:    map[string]provider.KeyFunc{"token": provider.Query("access_token")},
		// Below the quota, so that a stall between the permit and the stand-in fails no test.
		Routes: []provider.Route{{Path: "/cgi-bin/message/", Rates: []throttle.Limit{{Name: "messages", Rate: "7/s", Per: "token"}}}},
	}, accounts...)
	var senders sync.WaitGroup
	for _, a := range accounts {
		templates := templatesOf(t, a)
		for range 15 {
			senders.Go(func() {
				if id, err := templates.Send(&message.TemplateMessage{ToUser: "o1", TemplateID: "t"}); id == 0 || err != nil {
					t.Errorf("message %d: %v", id, err)
				}
			})
		}
	}
	senders.Wait()
	for _, a := range accounts {
		wechat.Inspect(a.AppID, func(a *standin.Account) {
			if len(a.Sent) != 15 || len(a.Refused) > 0 || a.Tokens != 1 {
				t.Errorf("%s: %d sent, %v refused, %d tokens", a.AppID, len(a.Sent), a.Refused, a.Tokens)
			}
		})
	}
}

// Template.Send takes no context, so the verdict comes from the code in its error.
func TestACodeFromWeChatsSDKDecidesTheOutcome(t *testing.T) {
	rdb, a := redistest.New(t), standin.Account{AppID: "wx1", Secret: "s1", Frequency: standin.Window{Size: 9, Period: time.Second}, Daily: 9}
	useWeChat(t, rdb, provider.Config{Replies: provider.WeChat}, a)
	templates, errcode := templatesOf(t, a), regexp.MustCompile(`errcode=(-?\d+)`)
	var verdict provider.Verdict
	status := workertest.RunJob(t, rdb, worker.Queue{Name: "q"}, "{}", func(ctx context.Context, _ *queue.Meta) error {
		_, err := templates.Send(&message.TemplateMessage{ToUser: "nobody", TemplateID: "t"})
		if err == nil {
			return nil
		}
		verdict = provider.WeChat.Code(errcode.FindStringSubmatch(err.Error())...)
		return verdict.Outcome(ctx, "", err)
	})
	if verdict.Kind != provider.Permanent || status.State != queue.Archived || !strings.Contains(status.Error, "invalid openid") {
		t.Errorf("%s, and %s with %q", verdict.Kind, status.State, status.Error)
	}
}
