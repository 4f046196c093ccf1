package repo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// PrunedPrefix begins the Ref of a Restore that undoes a prune. No ref's name has a colon.
const PrunedPrefix = "pruned:"

// ParsePrunePattern returns the full pattern of the refs that a user wants pruned. It differs from
// refname.ParsePattern in that "*" alone stands only for branches, so that tags are never deleted by accident.
func ParsePrunePattern(text string) (string, error) {
	if refname.Trim(text) == "*" {
		return refname.Branches + "*", nil
	}
	return refname.ParsePattern(text)
}

// PruneOption returns the push option that marks a push as the prune of a full pattern. Other pushes may be
// published in the same change, and the option lets a restore tell them apart.
func PruneOption(pattern string) string { return "prune=" + pattern }

// IsPrune reports whether the options of a push mark it as a prune.
func IsPrune(options []string) bool {
	return slices.ContainsFunc(options, func(option string) bool { return strings.HasPrefix(option, PruneOption("")) })
}

// prunedAfter returns the refs that the prune of a pattern deleted in the change after seq.
func prunedAfter(ctx context.Context, current *snapshot.Snapshot, seq uint64, text string) (refs []string, err error) {
	pattern, err := ParsePrunePattern(text)
	if err != nil {
		return nil, err
	}
	var log []manifest.Transaction
	if seq < current.Seq {
		change, err := current.At(ctx, seq+1)
		if err != nil {
			return nil, err
		}
		if log, err = change.Log(ctx); err != nil {
			return nil, err
		}
	}
	for _, transaction := range log {
		if !slices.Contains(transaction.Options, PruneOption(pattern)) {
			continue
		}
		for _, update := range transaction.Updates {
			if update.New == object.None {
				refs = append(refs, update.Ref)
			}
		}
	}
	if refs == nil {
		return nil, fmt.Errorf("%w: change %d is not a prune of %.200q: restore to the change just before the prune",
			ErrNoSuchRef, seq+1, strings.TrimPrefix(pattern, refname.Branches))
	}
	return refs, nil
}

// planPruned plans to bring back the pruned refs, except where a newer ref has the name or is in its way.
func (r *restoration) planPruned(refs reftable.Stack) {
	present := reftable.NewEdit(refs)
	for _, name := range r.pruned {
		if ref := refs.Get(name); ref.ID == object.None && present.CheckNameConflict(name) == nil {
			r.planUpdate(ref, r.oldRefs.Get(name))
		}
	}
}
