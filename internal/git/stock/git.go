// Package stock runs stock git, the ordinary git program. It is the only part of a server that
// starts processes.
//
// Type Git has a method for each job: IndexPack, Repack, RunQuery, RunHook and so on.
// Each runs in a View, which is a temporary repository made for that command. Every process has a
// memory limit, and git is stopped if it stalls: see Limits. To limit how many run at once, the
// caller first enters one of the gates Queries and Pushes.
package stock

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/share"
)

// The oldest git that is supported.
const (
	minMajor = 2
	minMinor = 39
)

// maxWaiting bounds the queue of each gate. One caller may fill half of it.
const maxWaiting = 512

// Git is an installed git, and the bounds on its processes.
type Git struct {
	Version string
	// Limits may be changed before the first use.
	Limits Limits

	path string
	// Each kind of work has its own gate, so that no kind can starve another.
	Queries, Pushes *share.Gate
}

// New returns the git at path, without checking that it runs.
func New(path string) *Git {
	slots := share.ProcessorSlots()
	return &Git{
		Limits:  DefaultLimits(),
		path:    path,
		Queries: share.NewGate("long reads", slots, maxWaiting),
		Pushes:  share.NewGate("pushes that need git", slots, maxWaiting),
	}
}

// Find looks for a usable git on the PATH.
func Find(ctx context.Context) (*Git, error) {
	need := fmt.Sprintf("Refkeeper needs git %d.%d or newer", minMajor, minMinor)
	path, err := exec.LookPath("git")
	if err != nil {
		return nil, errors.New(need + ", and there is no git on the PATH: install it")
	}
	g := New(path)
	var out bytes.Buffer
	if err := g.run(ctx, command{args: []string{"version"}, stdout: &out}); err != nil {
		return nil, fmt.Errorf("%s, and %s does not run: %w", need, path, err)
	}
	g.Version = strings.TrimPrefix(strings.TrimSpace(out.String()), "git version ")
	var major, minor int
	_, err = fmt.Sscanf(g.Version, "%d.%d", &major, &minor)
	tooOld := major < minMajor || major == minMajor && minor < minMinor
	if err != nil || tooOld {
		return nil, fmt.Errorf("%s, and %s is version %q: upgrade it", need, path, g.Version)
	}
	return g, nil
}
