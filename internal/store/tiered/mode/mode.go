// Package mode is the record, under cluster/tier, that says whether a bucket has a
// log in front of it and how much of that log the bucket holds.
//
//	Off --Enable--> On --> Leaving --> Off
//	                 \-----(abandon)---^
//
// Each Enable begins a generation. Once one is Off it is over for good, and its
// tags no longer keep anyone from a key.
package mode

import (
	"context"
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/internal/ledger"
	"github.com/refkeeper/refkeeper/internal/member"
	"github.com/refkeeper/refkeeper/internal/record"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/tiered/tag"
)

const (
	key       = member.Prefix + "tier"
	logPrefix = "tier-"
)

// Phase is a generation's stage.
type Phase string

// The phases. Nobody may begin to write a log that is Leaving.
const (
	On      Phase = "on"
	Leaving Phase = "leaving"
	Off     Phase = "off"
)

// Mode is the record.
type Mode struct {
	Generation tag.Generation `json:"generation"`
	Phase      Phase          `json:"phase"`
	// Drained is a position up to which the bucket holds the whole log.
	Drained ledger.Position `json:"drained"`
	// Abandoned is the last generation whose undrained tail was given up.
	Abandoned tag.Generation `json:"abandoned,omitempty"`
}

// Log is the name of the generation's log.
func (m Mode) Log() string { return fmt.Sprint(logPrefix, m.Generation) }

// IsLog reports whether a name is that of some generation's log.
func IsLog(name string) bool { return strings.HasPrefix(name, logPrefix) }

// Over returns the last generation that is over.
func (m Mode) Over() tag.Generation {
	if m.Phase == Off {
		return m.Generation
	}
	return m.Generation - 1
}

// Load returns the mode, which is Off in a bucket that never had a log.
func Load(ctx context.Context, bucket store.Mutable) (Mode, error) {
	return update(ctx, bucket, func(*Mode) {})
}

// Enable begins a generation if the tier is Off.
func Enable(ctx context.Context, bucket store.Mutable) (Mode, error) {
	return update(ctx, bucket, func(m *Mode) {
		if m.Phase == Off {
			*m = Mode{Generation: m.Generation + 1, Phase: On, Abandoned: m.Abandoned}
		}
	})
}

// Change edits the record, unless generation g is over. It returns the record as it then is.
func Change(ctx context.Context, bucket store.Mutable, g tag.Generation, edit func(*Mode)) (Mode, error) {
	return update(ctx, bucket, func(m *Mode) {
		if m.Over() < g {
			edit(m)
		}
	})
}

func update(ctx context.Context, bucket store.Mutable, edit func(*Mode)) (Mode, error) {
	m, err := record.Update(ctx, bucket, key, func(m *Mode) bool {
		if m.Generation == 0 {
			m.Phase = Off
		}
		before := *m
		edit(m)
		return *m != before
	})
	if err == nil && m.Phase != On && m.Phase != Leaving && m.Phase != Off {
		err = fmt.Errorf("%s has the unknown phase %q: upgrade Refkeeper", key, m.Phase)
	}
	return m, err
}
