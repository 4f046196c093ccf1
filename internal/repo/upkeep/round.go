package upkeep

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// Round is what the patrol found in one visit to all repositories.
type Round struct {
	// Damaged counts the repositories that could not be read, or that have lost their names. The patrol reads no
	// packs, and reads old manifests only to sweep, so "repo check" may find more.
	Damaged int
	// SweepsPaused is set if this node or the round could not sweep, because a node could not trust its clock, read
	// the retention period, or store its own records.
	SweepsPaused bool
}

// LastRound returns the result of the last round that the cluster finished, or the zero Round before that. It makes
// no store call, and may be five minutes behind.
func (u *Upkeep) LastRound() Round { return *u.lastRound.Load() }

// CompleteRound describes a round in which every Visit hook succeeded for every repository that existed when the
// round began, except for those that are unreadable or gone for good.
type CompleteRound struct {
	// Began is by the store's clock.
	Began time.Time
	// Format is a version of the storage format that all the round's nodes knew the store to have.
	Format manifest.Version
	// Unreadable counts the repositories whose current state was too damaged to be given to the hooks.
	Unreadable int
}

// LastCompleteRound reads the cluster's last complete round. It returns the zero CompleteRound if none is known.
func (u *Upkeep) LastCompleteRound(ctx context.Context) (CompleteRound, error) {
	state, err := record.Load[schedule](ctx, u.registry.Store, keys.PatrolSchedule)
	complete := state.Complete
	switch {
	case err != nil && !errors.Is(err, store.ErrCorrupt):
		return CompleteRound{}, err
	case complete.ID == "" || complete.Began.InFuture():
		return CompleteRound{}, nil
	}
	return CompleteRound{Began: complete.Began.UTC(), Format: complete.Format, Unreadable: complete.Unreadable}, nil
}

// RequestRound asks the cluster to begin a round without waiting for the end of the patrol period. A round that is
// under way finishes first.
func (u *Upkeep) RequestRound(ctx context.Context) error {
	_, err := u.updateSchedule(ctx, func(s *schedule) bool {
		changed := !s.Requested
		s.Requested = true
		return changed
	})
	u.roundRequested.Send()
	return err
}

// PatrolOnce makes a whole round now, on this node alone, whatever the other nodes are doing.
func (u *Upkeep) PatrolOnce(ctx context.Context) (Round, error) {
	u.noticeUpgrade(ctx)
	now := u.readConditions(ctx)
	round := roundRecord{ID: rand.Text(), Began: manifest.At(now.storeNow()), Format: u.registry.Version()}
	entries, found, err := u.takeCensus(ctx, now, nil)
	if err != nil {
		return Round{}, err
	}
	round.add(found)
	request := now.sweepParams(round.Paused)
	for i := range entries {
		round.add(u.visit(ctx, &entries[i], request))
		if ctx.Err() != nil {
			return Round{}, ctx.Err()
		}
	}
	_, err = u.updateSchedule(ctx, func(s *schedule) bool {
		s.report(round)
		return true
	})
	u.logFailure(jobKey{kind: "patrol"}, err)
	result := Round{Damaged: round.Damaged, SweepsPaused: round.Paused}
	u.lastRound.Store(&result)
	return result, nil
}
