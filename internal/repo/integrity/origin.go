package integrity

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// checkOrigin checks that a fork's source has the fork's pin, and the values that the pin protects.
func (c *checker) checkOrigin(ctx context.Context, snap *snapshot.Snapshot) error {
	if !snap.NeedsPin() {
		return nil
	}
	pin, _, err := snap.FindPin(ctx)
	if err != nil {
		return err
	}
	if err := c.checkMarker(ctx, "the fork's pin", pin.Key(), pin.WitnessKey()); err != nil {
		return err
	}
	pinned, err := c.registry.Blobs.Manifest(ctx, pin.Repo, pin.Manifest)
	if err != nil {
		return c.recordIfDamage(Fault{Part: Origin, Key: pin.Manifest.Key(pin.Repo)}, err)
	}
	return c.verifyValues(ctx, neededBy(pinned, Origin, snap.Values()))
}

// checkMarker checks an empty key that must exist. Its witness may be absent, since the patrol adds witnesses
// later, but must not be damaged.
func (c *checker) checkMarker(ctx context.Context, what, key, witness string) error {
	err := damage.ReadMarker(ctx, c.registry.Store, key)
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("%w: %s is missing: %s", store.ErrCorrupt, what, key)
	}
	if err := c.recordIfDamage(Fault{Part: Marker, Key: key}, err); err != nil {
		return err
	}
	if err := damage.ReadMarker(ctx, c.registry.Store, witness); !errors.Is(err, store.ErrNotFound) {
		return c.recordIfDamage(Fault{Part: Marker, Key: witness}, err)
	}
	return nil
}
