package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/internal/proctest"
	"github.com/sluice/sluice/worker"
)

func load(t *testing.T, content string) config.Config {
	t.Helper()
	c, err := config.Load(proctest.File(t, "sluice.yaml", content))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEveryField(t *testing.T) {
	t.Setenv("API_KEY", "k3y")
	got := load(t, `
redis: rediss://db:6380/1
listen: 0.0.0.0:9090
token: s3cret
lease: 5s
grace: 1m30s
limits:
  - {name: shared, rate: 500/s}
queues:
  - name: SMS.eu
    concurrency: 50
    key: Tenant.ID
    capacity: 1_000_000
    retry: {max: 0, base: 1s, cap: 1h}
    limits:
      - {name: tenant, rate: 10/s, burst: 20, per: Tenant.ID}
      - {name: phone, window: 5/h, per: [country, phone]}
      - {name: daily, quota: 100000/day, zone: Asia/Shanghai}
      - {name: sending, slots: 2, per: Tenant.ID, tiers: [{size: 5, keys: [007, 1e3, 12345678901234567890]}]}
      - {use: shared}
    handler:
      http:
        url: http://127.0.0.1:9000/send
        timeout: 10s
        headers:
          Authorization: Bearer ${API_KEY}
  - name: 007
`)
	want := config.Config{
		Redis: "rediss://db:6380/1", Listen: "0.0.0.0:9090", Token: "s3cret",
		Worker: worker.Config{
			Lease: 5 * time.Second, Grace: 90 * time.Second,
			Limits: []worker.Limit{{Name: "shared", Rate: "500/s"}},
			Queues: []worker.Queue{{
				Name: "SMS.eu", Concurrency: 50, Key: "Tenant.ID", Capacity: 1000000,
				Retry: worker.Retry{Max: new(0), Base: time.Second, Cap: time.Hour},
				Limits: []worker.Limit{
					{Name: "tenant", Rate: "10/s", Burst: 20, Per: []string{"Tenant.ID"}},
					{Name: "phone", Window: "5/h", Per: []string{"country", "phone"}},
					{Name: "daily", Quota: "100000/day", Zone: "Asia/Shanghai"},
					{Name: "sending", Slots: 2, Per: []string{"Tenant.ID"}, Tiers: []worker.Tier{{Size: 5, Keys: []string{"007", "1e3", "12345678901234567890"}}}},
					{Use: "shared"},
				},
			}, {Name: "007"}},
		},
		Handlers: map[string]config.Handler{"SMS.eu": {HTTP: config.HTTP{
			URL: "http://127.0.0.1:9000/send", Timeout: 10 * time.Second, Headers: map[string]string{"authorization": "Bearer k3y"},
		}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if err := got.CheckHandlers(); err == nil || !strings.HasPrefix(err.Error(), "queues[1].handler") {
		t.Errorf("CheckHandlers: %v, want the second queue named", err)
	}
}

const minimal = "queues: [{name: sms}]\n"

func TestFlagsOverrideTheEnvironmentWhichOverridesTheFile(t *testing.T) {
	type settings struct {
		redis, listen, token string
		lease                time.Duration
	}
	const (
		redis, listen = "redis://127.0.0.1:6379/0", "127.0.0.1:8080"
		full          = "redis: redis://file\nlisten: localhost:1\ntoken: file\nlease: 3s\n"
	)
	for name, c := range map[string]struct {
		file      string
		env, args []string
		want      settings
	}{
		"defaults":    {want: settings{redis, listen, "", 0}},
		"file":        {file: full, want: settings{"redis://file", "localhost:1", "file", 3 * time.Second}},
		"environment": {full, []string{"REDIS=redis://env", "TOKEN=${env}", "LEASE=4s"}, nil, settings{"redis://env", "localhost:1", "${env}", 4 * time.Second}},
		"flags":       {full, []string{"REDIS=redis://env"}, []string{"--redis=embedded", "--lease=5s", "--listen="}, settings{"embedded", "", "file", 5 * time.Second}},

		"empty variables":        {full, []string{"REDIS=", "TOKEN=", "LISTEN="}, nil, settings{"redis://file", "", "file", 3 * time.Second}},
		"no listener":            {file: "listen: \"\"\n", want: settings{redis, "", "", 0}},
		"the token's own name":   {file: "token: ${SLUICE_TOKEN}\n", want: settings{redis, listen, "", 0}},
		"overridden and not set": {"redis: ${NOT_SET}\n", nil, []string{"--redis=redis://flag"}, settings{"redis://flag", listen, "", 0}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, pair := range c.env {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv("SLUICE_"+name, value)
			}
			flags := new(pflag.FlagSet)
			config.AddFlags(flags)
			if err := flags.Parse(c.args); err != nil {
				t.Fatal(err)
			}
			cfg, err := config.LoadWithFlags(proctest.File(t, "sluice.yaml", c.file+minimal), flags)
			if got := (settings{cfg.Redis, cfg.Listen, cfg.Token, cfg.Worker.Lease}); err != nil || got != c.want {
				t.Errorf("got %+v, %v; want %+v", got, err, c.want)
			}
		})
	}
}

func TestLoadRedisNeedsNothingElse(t *testing.T) {
	t.Setenv("HOST", "db")
	const unset = "token: ${NOT_SET}\nqueues: [{name: sms, handler: {http: {url: '${NOT_SET}'}}}]\n"
	for _, c := range []struct{ file, env, want string }{
		{unset, "", "redis://127.0.0.1:6379/0"},
		{unset + "redis: redis://${HOST}", "", "redis://db"},
		{"{broken", "redis://env", "redis://env"},
		{unset + "redis: ${NOT_SET}", "", "redis: the environment variable NOT_SET is not set"},
		{unset + "reddis: redis://db", "", `unknown field "reddis"`},
	} {
		t.Setenv("SLUICE_REDIS", c.env)
		got, err := config.LoadRedis(proctest.File(t, "sluice.yaml", c.file), new(pflag.FlagSet))
		if got != c.want && (err == nil || !strings.Contains(err.Error(), ".yaml: "+c.want)) {
			t.Errorf("%q: got %q, %v; want %s", c.file, got, err, c.want)
		}
	}
}

func TestVariables(t *testing.T) {
	t.Setenv("ODD", "a: [b] # ${C}\n")
	t.Setenv("EMPTY", "")
	t.Setenv("SLOTS", "3")
	for value, want := range map[string]string{
		"${ODD}":                   "a: [b] # ${C}",
		"x${EMPTY}y":               "xy",
		"${NOT_SET:-a}${EMPTY:-b}": "ab",
		"${SLOTS:-9}":              "3",
		"pa$$word$ODD":             "pa$$word$ODD",
		"$${ODD}":                  "${ODD}",
	} {
		if got := load(t, "# ${NOT_SET}\ntoken: "+value+"\n"+minimal).Token; got != want {
			t.Errorf("%s = %q, want %q", value, got, want)
		}
	}
	q := load(t, `queues: [{name: a, retry: {max: "${SLOTS}"}, limits: [{name: b, slots: "${SLOTS}", per: "$${ODD}"}]}]`).Worker.Queues[0]
	if *q.Retry.Max != 3 || q.Limits[0].Slots != 3 || q.Limits[0].Per[0] != "${ODD}" {
		t.Errorf("got %+v", q)
	}
}

func TestFilesAsPeopleSaveThemGiveTheSameConfig(t *testing.T) {
	const clean = "lease: 10s\nqueues:\n  - name: 短信\n    ordered: false\n    limits:\n      - {name: a, slots: 10}\n"
	const toml = "lease = '10s'\n[[queues]]\nname = '短信'\n[[queues.limits]]\nname = 'a'\nslots = 10\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	want := load(t, clean)
	for name, content := range map[string]string{
		"bom.yaml":       "\uFEFF" + clean,
		"crlf.yml":       strings.ReplaceAll(clean, "\n", "\r\n"),
		"utf16.yaml":     utf16,
		"markers.yaml":   "---\n" + clean + "---\n",
		"no-extension":   clean,
		"typed.yaml":     strings.NewReplacer("lease: 10s", "Lease: 10 S", "false", "No", "slots: 10", `SLOTS: " 010"`).Replace(clean),
		"left-out.yaml":  clean + "      -\n    retry:\n  -\nlimits:\ntoken:\n",
		"merge.yaml":     strings.Replace(clean, "{name: a, slots: 10}", "{<<: &base {slots: 10}, name: a}", 1),
		"tabs.json":      "{\n\t\"lease\": \"10s\",\n\t\"queues\": [{\"name\": \"短信\", \"limits\": [{\"name\": \"a\", \"slots\": 10}]}]\n}",
		"with-bom.toml":  "\uFEFF" + toml,
		"uppercase.TOML": toml,
	} {
		got, err := config.Load(proctest.File(t, name, content))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestErrorsNameTheFieldAndNoSecret(t *testing.T) {
	limit := func(fields string) string { return "queues: [{name: sms, limits: [{name: a, " + fields + "}]}]" }
	http := func(fields string) string { return "queues: [{name: sms, handler: {http: {" + fields + "}}}]" }
	for content, want := range map[string]string{
		"":                                 "holds no settings",
		"```yaml\n" + minimal + "```":      "remove the ```",
		"lease:\u00a05s\n" + minimal:       "non-breaking",
		minimal + "\u00a0\u00a0limits: []": `unknown field "\u00a0\u00a0limits"`,
		"- name: sms":                      "holds no settings",
		"redis: embedded":                  "queues",
		"queues:\n\t- name: sms":           "line 2|not tabs",
		"# \xc4\xe3\n" + minimal:           "UTF-8",
		minimal + minimal:                  `line 2|"queues" already defined`,
		minimal + "Queues: []":             `"queues" is given twice`,
		minimal + "---\nlease: 5s":         "line 2|second document",
		minimal + "leese:":                 `top level: unknown field "leese"|lease, grace`,
		limit("slots: 2, per: user, tiers: [{keys: [a]}]"): "tiers[0]: size is missing",
		limit("slots: 2, schedule: [{hours: 8:00-9:00}]"):  "schedule[0]: size is missing",
		minimal + "lease: 10":                              `lease: "10" is not a length of time|10s`,
		minimal + "lease: [1s]":                            "lease: expected a single value",
		minimal + "listen: 8080":                           "listen:|127.0.0.1:8080",
		minimal + "listen: :8080":                          "token:|SLUICE_TOKEN",
		minimal + "token: ${NOT_SET}":                      "token:|NOT_SET is not set",
		minimal + "token: hunter${2":                       "token:|${NAME}",
		minimal + "redis: db:6379":                         "redis:|redis://host:port",
		minimal + "redis: redis://:hunter/@db":             "redis:|percent-encode",
		minimal + "listen: :80\ntoken: ${SLUICE_TOKEN}":    "token:|required",
		"queues: {sms: {concurrency: 5}}":                  "queues: expected a list|- name: NAME",
		"queues: [sms]":                                    "queues[0]: expected fields|name",
		"queues: [{name: sms}, {name: sms}]":               "sms",
		"queues: [{name: sms, rate: 5/s}]":                 `queues[0]: unknown field "rate"|limits|handler`,
		"queues: [{name: sms, ordered: maybe}]":            "queues[0].ordered|true",
		"queues: [{name: sms, retry: {max: x, base: y}}]":  "queues[0].retry.max|queues[0].retry.base",
		"queues: [{name: sms, handler: http://hunter}]":    "queues[0].handler: expected fields|http",
		"queues: [{name: sms, handler: {grpc: {url: a}}}]": `queues[0].handler: unknown field "grpc"`,

		limit("rat: 5/s"):            `queues[0].limits[0]: unknown field "rat"|rate`,
		limit("rate:5/s"):            `queues[0].limits[0]: put a space after the colon of "rate"`,
		limit("rate: 0"):             "rate|100/s",
		limit("rate: 0/s"):           "rate|above 0",
		limit("rate: fast"):          `rate: "fast"|100/s`,
		limit("slots: 2.5"):          "queues[0].limits[0].slots|whole number",
		limit("slots: 0"):            "slots",
		limit("use: b, share: 0.0"):  "queues[0].limits[0]: share cannot be 0",
		"grace: 0s\n" + minimal:      "grace cannot be 0",
		limit("use: b, share: half"): "queues[0].limits[0].share|0.25",

		http(""):                                           "queues[0].handler.http.url",
		http("url: 'hunter@127.0.0.1:9000'"):               "queues[0].handler.http.url|http://",
		http("url: 'http://a', timeout: -1s"):              "queues[0].handler.http.timeout",
		http("url: 'http://a', headers: [hunter]"):         "queues[0].handler.http.headers|name: value",
		http("url: 'http://a', headers: {a hunter: b}"):    "queues[0].handler.http.headers|Name: value",
		http(`url: 'http://a', headers: {a: "hunter\nb"}`): "queues[0].handler.http.headers|line break",
		http("url: 'http://a', headers: {Sluice-Type: b}"): "sluice-type is set for each job",
	} {
		path := proctest.File(t, "sluice.yaml", content)
		_, err := config.Load(path)
		if err == nil {
			t.Errorf("%q: no error", content)
			continue
		}
		message, named := strings.CutPrefix(err.Error(), path)
		for part := range strings.SplitSeq(want, "|") {
			if !named || !strings.Contains(message, part) || strings.Contains(message, "hunter") {
				t.Errorf("%q:\ngot  %v\nwant the file, %q, and no secret", content, err, part)
			}
		}
	}
}

func TestAFileThatCannotBeAConfig(t *testing.T) {
	for path, want := range map[string]string{
		filepath.Join(t.TempDir(), "missing.yaml"):                "missing.yaml: no such file",
		proctest.File(t, "big.yaml", strings.Repeat("#", 17<<20)): "over 16 MiB",
	} {
		if _, err := config.Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestShippedConfigsLoad(t *testing.T) {
	paths, _ := filepath.Glob("../configs/*.yaml")
	if len(paths) == 0 {
		t.Fatal("found no configs")
	}
	for _, path := range paths {
		if c, err := config.Load(path); err != nil {
			t.Error(err)
		} else if err := c.CheckHandlers(); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestTheManualsExampleHasItsHandlers(t *testing.T) {
	manual, err := os.ReadFile("../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if err := load(t, example).CheckHandlers(); err != nil {
		t.Error(err)
	}
}
