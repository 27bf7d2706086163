// Package script assembles Lua scripts from embedded files and reads their replies.
package script

import (
	"fmt"
	"io/fs"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	include = "--#include "
	nest    = "--#nest\n"
)

// Load builds the script lua/name from the first source that has it. A line
// "--#include other.lua" stands for that file, the first time it is named.
// After a line "--#nest", the rest of the script is the body of a function.
// Sources are embedded, so a missing file is a bug and Load panics.
func Load(name string, sources ...fs.FS) *redis.Script {
	var text strings.Builder
	seen, depth := map[string]bool{}, 0
	var expand func(name string)
	expand = func(name string) {
		if seen[name] {
			return
		}
		seen[name] = true
		for line := range strings.Lines(read(name, sources)) {
			if other, ok := strings.CutPrefix(line, include); ok {
				expand(strings.TrimSpace(other))
			} else if line == nest {
				text.WriteString("return (function()\n")
				depth++
			} else if !strings.HasPrefix(line, "--") {
				text.WriteString(line)
			}
		}
	}
	expand(name)
	return redis.NewScript(prune(text.String()) + strings.Repeat("end)()\n", depth))
}

// prune drops the functions that nothing names, since Lua would make them anew in each call.
func prune(text string) string {
	const opening, closing = "\nlocal function ", "\nend\n"
	for at := strings.LastIndex(text, opening); at >= 0; at = strings.LastIndex(text[:at], opening) {
		name, _, _ := strings.Cut(text[at+len(opening):], "(")
		if _, rest, closed := strings.Cut(text[at:], closing); closed && !strings.Contains(rest, name) {
			text = text[:at+1] + rest
		}
	}
	return text
}

func read(name string, sources []fs.FS) string {
	for _, source := range sources {
		if data, err := fs.ReadFile(source, "lua/"+name); err == nil {
			return string(data)
		}
	}
	panic(fmt.Sprintf("script: lua/%s is not embedded", name))
}

// Keys returns the KEYS for a script that works on keys with the hash tag of
// anchor. The second never exists, so Cluster answers TRYAGAIN while the slot is
// migrating, rather than let the script see half of its data.
func Keys(anchor string) []string { return []string{anchor, anchor + ":none"} }
