// Package config reads a worker's configuration file.
//
// The file is YAML, JSON or TOML. Unknown fields are errors. ${VAR} in a value
// reads the environment. SLUICE_REDIS and the like, then flags, override the file.
package config

import (
	"errors"
	"fmt"
	"net"
	"os"
	"reflect"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/connect"
	"github.com/sluice/sluice/worker"
)

// Config is a checked configuration.
type Config struct {
	// Redis is a URL, or [Embedded]. Pass it to [Connect].
	Redis string `mapstructure:"redis"`
	// Listen is the host:port of the HTTP server, or "" for none.
	Listen string `mapstructure:"listen"`
	// Token is the HTTP server's bearer token. Only a loopback server may lack one.
	Token string `mapstructure:"token"`
	// Producers are further tokens for the HTTP API, each good only for some queues.
	Producers []Producer `mapstructure:"producers"`
	// Worker holds the queues and their limits, for [worker.New].
	Worker worker.Config `mapstructure:",squash"`
	// Handlers holds, by queue name, the handler of each queue that has one.
	Handlers map[string]Handler `mapstructure:"-"`
}

// A Producer is a Token that is good only for the named Queues.
type Producer = access.Producer

// settings are the fields that the environment and flags can override.
var settings = []struct{ name, fallback, usage string }{
	{"redis", connect.Default, "Redis `URL`, or \"embedded\""},
	{"listen", "127.0.0.1:8080", "`host:port` of the HTTP server, or \"\" for none"},
	{"token", "", "bearer `token` of the HTTP server"},
	{"lease", "", "`time` after which a dead worker's jobs run again"},
	{"grace", "", "`time` that running jobs get at shutdown"},
}

func variable(setting string) string { return "SLUICE_" + strings.ToUpper(setting) }

// Load reads and checks the file at path. It needs no Redis. Each error names
// the field at fault and the remedy.
func Load(path string) (Config, error) {
	return LoadWithFlags(path, new(pflag.FlagSet))
}

// AddFlags defines the flags that [LoadWithFlags] reads: --redis, --listen,
// --token, --lease and --grace.
func AddFlags(flags *pflag.FlagSet) {
	for _, s := range settings {
		flags.String(s.name, s.fallback, fmt.Sprintf("%s; overrides %s and the file", s.usage, variable(s.name)))
	}
}

// LoadWithFlags is [Load], with the flags of [AddFlags] overriding the file
// and the environment.
func LoadWithFlags(path string, flags *pflag.FlagSet) (Config, error) {
	c, err := load(path, flags)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// LoadRedis returns only the redis setting, for a program that runs no queue. The variables
// that other fields name may be unset. It reads the file only if path is not empty, and
// neither --redis nor SLUICE_REDIS overrides it.
func LoadRedis(path string, flags *pflag.FlagSet) (string, error) {
	if flags.Changed("redis") || os.Getenv(variable("redis")) != "" {
		path = ""
	}
	setting, err := loadRedis(path, flags)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return setting, nil
}

func loadRedis(path string, flags *pflag.FlagSet) (setting string, err error) {
	file := fields{}
	if path != "" {
		if file, err = read(path); err != nil {
			return "", err
		}
	}
	// A misspelt field must not lead to the default Redis.
	if err := checkFields(reflect.TypeFor[Config](), file); err != nil {
		return "", err
	}
	if file, err = override(file, flags); err == nil {
		err = decode("redis", file["redis"], &setting)
	}
	return setting, err
}

func load(path string, flags *pflag.FlagSet) (c Config, err error) {
	file, err := read(path)
	if err != nil {
		return c, err
	}
	all, err := override(file, flags)
	if err != nil {
		return c, err
	}
	if err := decode("", all, &c); err != nil {
		return c, err
	}
	if c.Handlers, err = handlers(all, c.Worker.Queues); err != nil {
		return c, err
	}
	return c, errors.Join(c.checkRedis(), c.checkListen(), access.Check(c.Token, c.Producers), c.Worker.Check())
}

// override returns the file's fields, with each setting taken from the first
// of the flags, the environment, the file and the defaults that has it.
func override(file fields, flags *pflag.FlagSet) (fields, error) {
	if file["token"] == text("${"+variable("token")+"}") {
		delete(file, "token") // says what holds anyway, so the variable may be unset
	}
	// Otherwise an empty variable counts as unset, as container tools pass unset ones on that way.
	if listen, ok := os.LookupEnv(variable("listen")); ok && listen == "" {
		file["listen"] = ""
	}
	v := viper.New()
	for _, s := range settings {
		if s.fallback != "" {
			v.SetDefault(s.name, s.fallback)
		}
		if value := file[s.name]; value != nil {
			v.SetDefault(s.name, value)
		}
		v.MustBindEnv(s.name, variable(s.name))
		if flag := flags.Lookup(s.name); flag != nil && flag.Changed {
			if err := v.BindPFlag(s.name, flag); err != nil {
				return nil, err
			}
		}
		file[s.name] = v.Get(s.name)
	}
	return file, nil
}

func (c Config) checkRedis() error {
	if c.Redis == Embedded {
		return nil
	}
	if _, err := connect.Parse(c.Redis); err != nil {
		return fmt.Errorf("redis: %w", err)
	}
	return nil
}

func (c Config) checkListen() error {
	if c.Listen == "" {
		return nil
	}
	host, port, _ := net.SplitHostPort(c.Listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf(`listen: %q is not an address: write host:port, such as 127.0.0.1:8080, or "" for none`, c.Listen)
	}
	if c.Token == "" && !access.Loopback(host) {
		return fmt.Errorf("token: other machines can reach %s, so a token is required: set %s, or listen on 127.0.0.1", c.Listen, variable("token"))
	}
	return nil
}
