// Package stock runs stock git. It is the only place that starts processes, and
// git sees only a View: a throwaway repository made for one command.
package stock

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
)

// The oldest git that is supported.
const (
	minMajor = 2
	minMinor = 39
)

// Git is an installed git, and the bounds on how many of it run at once.
type Git struct {
	Version string

	path string
	// Fetches cannot starve pushes, since each kind has its own gate.
	Fetches, Pushes *Gate
}

// Find looks for a usable git on the PATH.
func Find(ctx context.Context) (*Git, error) {
	need := fmt.Sprintf("Refkeeper needs git %d.%d or newer", minMajor, minMinor)
	path, err := exec.LookPath("git")
	if err != nil {
		return nil, errors.New(need + ", and there is no git on the PATH: install it")
	}
	slots := max(4, 2*runtime.GOMAXPROCS(0))
	g := &Git{path: path, Fetches: NewGate(slots, maxWaiting), Pushes: NewGate(slots, maxWaiting)}
	var out bytes.Buffer
	if err := g.run(ctx, command{args: []string{"version"}, stdout: &out}); err != nil {
		return nil, fmt.Errorf("%s, and %s does not run: %w", need, path, err)
	}
	g.Version = strings.TrimPrefix(strings.TrimSpace(out.String()), "git version ")
	var major, minor int
	if _, err := fmt.Sscanf(g.Version, "%d.%d", &major, &minor); err != nil || major < minMajor || major == minMajor && minor < minMinor {
		return nil, fmt.Errorf("%s, and %s is version %q: upgrade it", need, path, g.Version)
	}
	return g, nil
}
