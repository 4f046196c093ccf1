package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/units"
)

// gitOptions bound the git processes of a server.
type gitOptions struct {
	memory units.Size
	stall  units.Duration
}

func (o *gitOptions) addFlags(flags *pflag.FlagSet) {
	defaults := stock.DefaultBounds()
	o.memory, o.stall = units.Size(defaults.Memory), units.Duration(defaults.Stall)
	flags.Var(&o.memory, "git-memory", "what a git process may allocate for a small repository's packs; a diff gets a quarter")
	flags.Var(&o.stall, "git-stall-timeout", "stop a git process that is silent for this long over a small repository's diff; packing gets ten times that")
}

// find checks upper bounds too, since the limits of a process are multiples of these.
func (o *gitOptions) find(ctx context.Context) (*stock.Git, error) {
	if o.memory < 64<<20 || o.memory > 1<<40 {
		return nil, errors.New("--git-memory must be from 64MiB to 1TiB")
	}
	if o.stall <= 0 || time.Duration(o.stall) > units.Day {
		return nil, errors.New("--git-stall-timeout must be above zero, and at most 1d")
	}
	git, err := stock.Find(ctx)
	if err != nil {
		return nil, err
	}
	git.Bounds = stock.Bounds{Memory: int64(o.memory), Stall: time.Duration(o.stall)}
	return git, nil
}
