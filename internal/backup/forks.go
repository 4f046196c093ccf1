package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/blobs"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

// A sweep in the destination believes the pins and pointers that it finds there.
// So forks must arrive in an order, and a pointer may have to wait:
var (
	// errSourceFirst is for a new fork. Only its source's pointer holds the pin on
	// what the source in turn has from further up.
	errSourceFirst = errors.New("the repository that it was forked from could not be copied")
	// errForksFirst is for a fork that has released its pin. The destination's
	// older copies of its own forks may still read through that pin.
	errForksFirst = errors.New("a fork of it could not be copied")
)

// updateForks brings up to date those of r's forks that, in the destination, may
// read from r's own source. By then each has released its pin in the source store.
func (c *copier) updateForks(ctx context.Context, r *repository) error {
	pins, err := pinsUnder(ctx, c.dst, r.id.PinPrefix())
	if err != nil {
		return inDestination(err)
	}
	for _, pin := range pins {
		fork := c.repos[pin.Holder]
		if fork == nil || !fork.pointer.inDestination() {
			continue
		}
		pinned, err := blobs.New(c.dst, c.Scratch).Manifest(ctx, r.id, pin.Manifest)
		if err == nil && !namesOthers(pinned, r.id) {
			continue
		}
		if err := c.settle(fork, c.copyRepository(ctx, fork, true)); err != nil {
			return err
		}
		if fork.problem != nil {
			return fmt.Errorf("%w: %s", errForksFirst, fork.name)
		}
	}
	return nil
}

func pinsUnder(ctx context.Context, s store.Immutable, prefix string) (pins []manifest.Pin, err error) {
	for entry, err := range s.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		if pin, err := manifest.ParsePin(entry.Key); err == nil {
			pins = append(pins, pin)
		}
	}
	return pins, nil
}

func namesOthers(m *manifest.Manifest, id manifest.RepoID) bool {
	return slices.ContainsFunc(m.Values(), func(v manifest.Value) bool { return v.Repo != id })
}
