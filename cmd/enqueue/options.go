package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/span"
	"github.com/sluice/sluice/queue"
)

// jobFlags are the flags that become a job's options.
type jobFlags struct {
	id                        string
	delay, timeout, retention span.Flag
	at, deadline              time.Time
	maxRetry, priority, cost  int
	tags, headers             []string
}

func (j *jobFlags) define(flags *pflag.FlagSet) {
	formats := []string{time.RFC3339}
	flags.StringVar(&j.id, "id", "", "the job's `id`; one that is known already is refused")
	flags.Var(&j.delay, "delay", "wait this long before starting, such as 30s")
	flags.TimeVar(&j.at, "at", time.Time{}, formats, "wait until this `time`, such as 2030-01-31T09:00:00+08:00")
	flags.IntVar(&j.maxRetry, "max-retry", 0, "retry at most `N` times (default: the queue's retry.max)")
	flags.Var(&j.timeout, "timeout", "cancel an attempt after this long")
	flags.TimeVar(&j.deadline, "deadline", time.Time{}, formats, "give up at this `time`")
	flags.Var(&j.retention, "retention", "keep a completed job this long, such as 7d")
	flags.IntVar(&j.priority, "priority", 0, "start before jobs of a lower `number`")
	flags.IntVar(&j.cost, "cost", 1, "take `N` units of each rate, window and quota")
	flags.StringArrayVar(&j.tags, "tag", nil, "a `tag` to find the job by; repeat for more")
	flags.StringArrayVar(&j.headers, "header", nil, "a task header, as `name=value`; repeat for more")
}

// options returns an option for each flag that was given.
func (j *jobFlags) options(flags *pflag.FlagSet) ([]queue.Option, error) {
	byFlag := map[string]queue.Option{
		"id":        queue.ID(j.id),
		"delay":     queue.Delay(j.delay.Duration),
		"at":        queue.At(j.at),
		"max-retry": queue.MaxRetry(j.maxRetry),
		"timeout":   queue.Timeout(j.timeout.Duration),
		"deadline":  queue.Deadline(j.deadline),
		"retention": queue.Retention(j.retention.Duration),
		"priority":  queue.Priority(j.priority),
		"cost":      queue.Cost(j.cost),
		"tag":       queue.Tags(j.tags...),
	}
	var options []queue.Option
	flags.Visit(func(flag *pflag.Flag) {
		if option, ok := byFlag[flag.Name]; ok {
			options = append(options, option)
		}
	})
	for _, header := range j.headers {
		name, value, ok := strings.Cut(header, "=")
		if !ok || name == "" {
			return nil, errors.New("--header: write it as name=value")
		}
		options = append(options, queue.Header(name, value))
	}
	return options, nil
}
