package config

import (
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/span"
)

// resolve returns what a single value says. A value from the file has its
// variables expanded; one from a flag or the environment is literal.
func resolve(value any) (s string, err error) {
	s = fmt.Sprint(value)
	if _, fromFile := value.(text); fromFile {
		s, err = expand(s)
	}
	return strings.TrimSpace(s), err
}

var zero = regexp.MustCompile(`(?i)^0[0.]*\s*[a-z]*$`)

func isZero(value any) bool {
	s, err := resolve(value)
	return err == nil && zero.MatchString(s)
}

// convertValue reads a single value as the given type.
func convertValue(to reflect.Type, value any) (any, error) {
	s, err := resolve(value)
	if err != nil {
		return nil, err
	}
	switch {
	case to == reflect.TypeFor[time.Duration]():
		return span.Parse(s)
	case reflect.Zero(to).CanInt():
		n, err := strconv.ParseInt(strings.ReplaceAll(s, "_", ""), 10, to.Bits())
		if err != nil {
			return nil, fmt.Errorf("%q is not a whole number: write it in plain digits, such as 1000", s)
		}
		return n, nil
	case reflect.Zero(to).CanFloat():
		f, err := strconv.ParseFloat(s, 64)
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return nil, fmt.Errorf("%q is not a number: write it as 0.25", s)
		}
		return f, nil
	case to.Kind() == reflect.Bool:
		b, ok := truths[strings.ToLower(s)]
		if !ok {
			return nil, fmt.Errorf("%q is neither true nor false: write one of those", s)
		}
		return b, nil
	default:
		return s, nil
	}
}

var truths = map[string]bool{
	"true": true, "yes": true, "on": true, "1": true,
	"false": false, "no": false, "off": false, "0": false,
}

// A bare $ is left alone, as passwords contain it.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(:-[^}]*)?\})?`)

// expand replaces ${VAR} and ${VAR:-fallback}, and turns $${ into a literal ${.
func expand(s string) (_ string, err error) {
	s = reference.ReplaceAllStringFunc(s, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		name, fallback := parts[1], parts[2]
		value, set := os.LookupEnv(name)
		switch {
		case match == "$${":
			return "${"
		case name == "":
			err = errors.New("a ${ starts no variable: write ${NAME} or ${NAME:-fallback}, or $${ for the characters themselves")
		case value == "" && fallback != "":
			return strings.TrimPrefix(fallback, ":-")
		case !set:
			err = fmt.Errorf("the environment variable %s is not set: set it, or write ${%[1]s:-fallback}", name)
		}
		return value
	})
	return s, err
}
