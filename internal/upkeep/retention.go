package upkeep

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/record"
	"github.com/refkeeper/refkeeper/internal/units"
)

const retentionKey = "settings/retention"

// Retention is how long a manifest is kept after it was superseded.
type Retention time.Duration

const (
	// DefaultRetention holds until another is stored.
	DefaultRetention = Retention(14 * units.Day)
	// Forever keeps all history.
	Forever = Retention(math.MaxInt64)
)

// UnmarshalText reads a duration or "forever".
func (r *Retention) UnmarshalText(text []byte) error {
	if strings.EqualFold(strings.TrimSpace(string(text)), "forever") {
		*r = Forever
		return nil
	}
	if err := (*units.Duration)(r).Set(string(text)); err != nil {
		return fmt.Errorf(`%w, nor "forever"`, err)
	}
	return nil
}

// MarshalText undoes UnmarshalText.
func (r Retention) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

func (r Retention) String() string {
	if r == Forever {
		return "forever"
	}
	return units.Duration(r).String()
}

// expired reports whether what ended at t need no longer be kept.
func (r Retention) expired(t manifest.Time) bool {
	return r == 0 || t <= r.cutoff()
}

func (r Retention) cutoff() manifest.Time {
	return manifest.At(time.Now().Add(-time.Duration(r)))
}

// Retention returns the setting that all nodes share.
func (u *Upkeep) Retention(ctx context.Context) (Retention, error) {
	stored, err := record.Load[*Retention](ctx, u.registry.Store, retentionKey)
	if err != nil || stored == nil {
		return DefaultRetention, err
	}
	return *stored, nil
}

// SetRetention changes it.
func (u *Upkeep) SetRetention(ctx context.Context, r Retention) error {
	_, err := record.Update(ctx, u.registry.Store, retentionKey, func(stored **Retention) bool {
		changed := *stored == nil || **stored != r
		*stored = &r
		return changed
	})
	return err
}
