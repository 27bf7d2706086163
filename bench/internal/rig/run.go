package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// Options say how to run cases.
type Options struct {
	Rounds int
	Quick  bool
	// Only, if set, runs just the entrants whose names it matches.
	Only *regexp.Regexp
	// NoNode leaves out the peers from npm.
	NoNode bool
	// Profiles, if set, is a directory for CPU profiles of the last round.
	Profiles string
	// Parallel is how many trials run at once. Above 1, their speed means nothing.
	Parallel int
	// Progress gets a line for each trial.
	Progress io.Writer
}

// Results are the trials of a run.
type Results struct {
	options Options
	cases   []Case
	took    time.Duration

	mu       sync.Mutex
	trials   map[*Measure][]*Trial // those that succeeded
	failures []error
}

// A turn is a measure's place in a round.
type turn struct {
	label string
	*Measure
}

// Run runs every entrant in turn, round after round. If ctx ends, it returns what it has.
func Run(ctx context.Context, cases []Case, o Options) (*Results, error) {
	turns := o.turns(cases)
	if err := o.prepare(ctx, turns); err != nil {
		return nil, err
	}
	r := &Results{options: o, cases: cases, trials: map[*Measure][]*Trial{}}
	began := time.Now()
	var running errgroup.Group
	running.SetLimit(max(o.Parallel, 1))
	for round := 1; round <= o.Rounds; round++ {
		for _, turn := range turns {
			if round == 1 || !turn.Once {
				running.Go(func() error { return r.take(ctx, round, turn) })
			}
		}
	}
	if err := running.Wait(); err != nil {
		r.failures = append(r.failures, fmt.Errorf("the run was cut short: %w", err))
	}
	r.took = time.Since(began)
	return r, nil
}

func (o Options) turns(cases []Case) (turns []turn) {
	for _, c := range cases {
		for _, e := range c.Entrants {
			shared := slices.ContainsFunc(turns, func(t turn) bool { return t.Measure == e.Measure })
			if !shared && (!e.Node || !o.NoNode) && (o.Only == nil || o.Only.MatchString(e.Name)) {
				turns = append(turns, turn{c.Name + ": " + e.Name, e.Measure})
			}
		}
	}
	return turns
}

func (o Options) prepare(ctx context.Context, turns []turn) error {
	switch {
	case o.Rounds < 1:
		return fmt.Errorf("-rounds %d: give 1 or more", o.Rounds)
	case len(turns) == 0:
		return errors.New("no entrant is left to run: see -list for the names that -only can match")
	}
	if _, err := os.Stat(filepath.Join(nodeDir, "node_modules")); err != nil && slices.ContainsFunc(turns, func(t turn) bool { return t.Node }) {
		install := exec.CommandContext(ctx, "npm", "ci", "--ignore-scripts")
		install.Dir = nodeDir
		if out, err := install.CombinedOutput(); err != nil {
			return fmt.Errorf("npm ci: %w: run from the bench directory with Node.js installed, or pass -no-node\n%s", err, out)
		}
	}
	if o.Profiles == "" {
		return nil
	}
	return os.MkdirAll(o.Profiles, 0o755)
}

var notWord = regexp.MustCompile(`\W+`)

// take runs one trial. It returns an error only if ctx has ended.
func (r *Results) take(ctx context.Context, round int, turn turn) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var profile string
	if r.options.Profiles != "" {
		profile = filepath.Join(r.options.Profiles, strings.ToLower(notWord.ReplaceAllString(turn.label, "-")))
	}
	began := time.Now()
	t := runTrial(ctx, turn.Run, r.options.Quick, profile)
	if ctx.Err() != nil {
		return ctx.Err()
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	var notes []string
	for _, metric := range t.recorded {
		notes = append(notes, metric.Name+" "+number(t.figures[metric]))
	}
	if t.err == nil {
		r.trials[turn.Measure] = append(r.trials[turn.Measure], t)
	} else {
		r.failures = append(r.failures, fmt.Errorf("%s: %w", turn.label, t.err))
		notes = append(notes, "FAILED: "+t.err.Error())
	}
	fmt.Fprintf(r.options.Progress, "round %d, %s (%.1f s): %s\n", round, turn.label, time.Since(began).Seconds(), strings.Join(notes, "; "))
	return nil
}

// Series returns the [Trial.Series] of an entrant's first trial.
func (r *Results) Series(e Entrant) []time.Duration {
	if trials := r.trials[e.Measure]; len(trials) > 0 {
		return trials[0].Series
	}
	return nil
}

// Err reports the trials that failed and the promises that were broken.
// A target for speed that is missed is no error.
func (r *Results) Err() error {
	errs := slices.Clone(r.failures)
	for _, c := range r.cases {
		for _, target := range c.Targets {
			if err := r.fault(c, target); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", c.Name, err))
			}
		}
	}
	return errors.Join(errs...)
}
