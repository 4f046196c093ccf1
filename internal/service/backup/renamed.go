package backup

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/repo/blobs"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
)

// Names are otherwise copied last, as they were read at the start. That is not enough for a repository that was renamed.
// Its new name may be newer than that read, and its pointer must not take it to a name that the destination lacks.
var (
	// errNameFirst means that a renamed repository must wait until it can be copied alone, after its name.
	errNameFirst = errors.New("its new name could not be copied")
	// errRenamedAgain means that the source has given the name away since the repository's pointer was read.
	errRenamedAgain = errors.New("the repository was renamed while it was copied")
)

// copyNewName runs before the destination's pointer moves from old, which may be nil, to the head.
// It stores the head's name there first, if the repository got that name by a rename.
func (a *attempt) copyNewName(ctx context.Context, old *manifest.Manifest, alone bool) error {
	if len(a.head.FormerNames) == 0 || !a.head.HoldsName() {
		return nil
	}
	i, listed := slices.BinarySearchFunc(a.records, names.Key(a.head.Name), func(m *mutableKey, key string) int { return strings.Compare(m.key, key) })
	if listed && a.records[i].isCopiedInTime(a.repo, old) {
		return nil
	}
	if !alone {
		a.repo.waitsForName = true
		if old == nil {
			return nil // Its forks wait for this pointer, and it has no name in the destination to lose.
		}
		return errNameFirst
	}
	if !listed {
		a.records = slices.Insert(a.records, i, &mutableKey{key: names.Key(a.head.Name)})
	}
	return a.copyNameNow(ctx, a.records[i])
}

// isCopiedInTime reports whether a name's record needs no special care, when repo is to have that name after the state old.
func (m *mutableKey) isCopiedInTime(repo *repository, old *manifest.Manifest) bool {
	if m.damage != nil { // It cannot be copied, and is reported.
		return true
	}
	copied, _ := decodeBinding(m.key, m.dst) // A record that cannot be read binds nothing.
	return m.boundRepo == repo && (old == nil || copied != nil && copied.ID == repo.id)
}

// copyNameNow reads a name's record again, and copies it after the repositories that have given the name up.
func (a *attempt) copyNameNow(ctx context.Context, name *mutableKey) error {
	value, err := load(ctx, a.src, name.key)
	if err != nil {
		return inSource(err)
	}
	binding, err := decodeBinding(name.key, value)
	if err != nil {
		return inSource(err)
	}
	if binding == nil || binding.ID != a.repo.id {
		return a.explainOtherHolder(ctx, name)
	}
	// Repositories that have exchanged their names wait for each other, so one of them must go first.
	a.repo.copyingName = true
	defer func() { a.repo.copyingName = false }()
	for _, id := range binding.Previous {
		if other := a.repos[id]; other != nil && !other.copyingName {
			if err := a.updateIfHoldsName(ctx, other); err != nil {
				return err
			}
		}
	}
	name.src = value
	name.boundRepo = a.repo
	return a.copyMutable(ctx, name)
}

// updateIfHoldsName copies another repository again, if it has the head's name in the destination.
func (a *attempt) updateIfHoldsName(ctx context.Context, other *repository) error {
	copied, _, err := other.readHead(ctx, blobs.New(a.dst, a.Scratch), other.pointer.dst)
	if err != nil || !copied.HoldsName() || !copied.HasName(a.head.Name) || other.pointer.damage != nil {
		return inDestination(ignoreDamage(err))
	}
	return a.recordOutcome(other, a.copyRepository(ctx, other, true))
}

// explainOtherHolder returns the error for a name that the source does not bind to the repository.
func (a *attempt) explainOtherHolder(ctx context.Context, name *mutableKey) error {
	pointer, err := load(ctx, a.src, a.repo.pointer.key)
	switch {
	case err != nil:
		return inSource(err)
	case pointer.Version != a.repo.pointer.src.Version:
		return errRenamedAgain
	}
	return lostNameError(name.key, a.repo)
}
