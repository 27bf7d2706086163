package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/sluice/sluice/bench/internal/rig"
)

// buildCommands keeps them in bin, so that a later run links only what has changed.
var buildCommands = sync.OnceValue(func() error {
	if out, err := exec.Command("go", "build", "-C", "..", "-o", "bench/bin/", "./cmd/...").CombinedOutput(); err != nil {
		return fmt.Errorf("building the commands: %w\n%s", err, out)
	}
	return nil
})

// program returns a call of one of Sluice's commands.
func program(t *rig.Trial, name string, args ...string) *exec.Cmd {
	t.Check(buildCommands())
	return exec.CommandContext(t.Ctx, filepath.Join("bin", name), args...)
}
