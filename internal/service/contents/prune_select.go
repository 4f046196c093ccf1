package contents

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/glob"
	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/revwalk"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// selectRefs finds the refs that match the pattern and meet the request's conditions.
func (p *pruning) selectRefs(ctx context.Context, request Prune) error {
	prefix, _, _ := strings.Cut(p.pattern, "*")
	for ref := range p.refs.Scan(prefix) {
		if glob.Match(p.pattern, ref.Name) {
			p.selected = append(p.selected, ref)
		}
	}
	if request.Merged && len(p.selected) > 0 {
		if err := p.selectMerged(ctx); err != nil {
			return err
		}
	}
	if request.OlderThan != 0 && len(p.selected) > 0 {
		return p.selectUnmovedSince(ctx, manifest.At(time.Now().Add(-request.OlderThan)))
	}
	return nil
}

// selectMerged narrows the selection to the refs for which the default branch reaches either the commit itself,
// or the result of a landing of it.
func (p *pruning) selectMerged(ctx context.Context) error {
	tip := p.refs.Get(p.Head).ID
	if tip == object.None {
		p.selected = nil
		return nil
	}
	annotations, err := p.Annotations(ctx)
	if err != nil {
		return err
	}
	proofsOf := func(ref object.Ref) []object.ID {
		commit := cmp.Or(ref.Peeled, ref.ID)
		proofs := []object.ID{commit}
		for landing := range annotation.Landings(annotations, p.Head, string(commit)) {
			proofs = append(proofs, landing.New)
		}
		return proofs
	}
	var sought []object.ID
	for _, ref := range p.selected {
		sought = append(sought, proofsOf(ref)...)
	}
	reached, err := p.reachedFrom(ctx, tip, sought)
	if err != nil {
		return err
	}
	p.selected = slices.DeleteFunc(p.selected, func(ref object.Ref) bool {
		return !slices.ContainsFunc(proofsOf(ref), func(id object.ID) bool { return reached[id] })
	})
	return nil
}

// reachedFrom returns those of some objects, which need not exist, that are tip or its ancestors. It reorders ids.
func (r *Reader) reachedFrom(ctx context.Context, tip object.ID, ids []object.ID) (map[object.ID]bool, error) {
	slices.Sort(ids)
	ids = slices.Compact(ids)
	digest := sha256.New()
	for _, id := range ids {
		digest.Write([]byte(id))
	}
	question := fmt.Sprintf("reached %s %x", tip, digest.Sum(nil))
	isReached, err := walkLong(ctx, r, question, func(ctx context.Context, history *graph.History) ([]bool, error) {
		return markReached(ctx, history, tip, ids)
	})
	reached := map[object.ID]bool{}
	for i, found := range isReached {
		reached[ids[i]] = found
	}
	return reached, err
}

// markReached says for each id whether it is tip or one of its ancestors.
func markReached(ctx context.Context, history *graph.History, tip object.ID, ids []object.ID) (isReached []bool, _ error) {
	start, err := history.RequireNumber(ctx, tip)
	if err != nil {
		return nil, err
	}
	var sought pack.Numbers
	numbers := make([]pack.Number, len(ids))
	for i, id := range ids {
		if numbers[i], err = history.Number(ctx, id); err != nil {
			return nil, err
		}
		if numbers[i] != pack.NoNumber {
			sought.Add(numbers[i])
		}
	}
	found, err := revwalk.New(history, revwalk.Unlimited()).Reached(ctx, start, &sought)
	if err != nil {
		return nil, err
	}
	for _, n := range numbers {
		isReached = append(isReached, found.Has(n))
	}
	return isReached, nil
}

// selectUnmovedSince narrows the selection to the refs that no change after cutoff has touched. If the log does not
// show all those changes, the refs that it leaves in doubt are kept.
func (p *pruning) selectUnmovedSince(ctx context.Context, cutoff manifest.Time) error {
	unmoved := make(map[string]bool, len(p.selected))
	for _, ref := range p.selected {
		unmoved[ref.Name] = true
	}
	doubt, err := removeMoved(ctx, p.Snapshot, cutoff, unmoved)
	if err != nil {
		return err
	}
	p.selected = slices.DeleteFunc(p.selected, func(ref object.Ref) bool { return !unmoved[ref.Name] })
	p.keepIf(func(string) string { return doubt })
	return nil
}

// removeMoved removes from refs those that a change after cutoff has updated. If others may have moved too, it says why.
func removeMoved(ctx context.Context, newest *snapshot.Snapshot, cutoff manifest.Time, refs map[string]bool) (doubt string, _ error) {
	for change, err := range newest.History(ctx, newest.Horizon) {
		if err != nil || change.Time <= cutoff || len(refs) == 0 {
			return "", err
		}
		if change.Seq == 1 { // The repository is younger, and so are the refs that a fork began with.
			clear(refs)
			return "", nil
		}
		log, err := change.Log(ctx)
		if err != nil {
			return "", err
		}
		for _, transaction := range log {
			if transaction.Action == manifest.Repair {
				return fmt.Sprintf("the log cannot tell when it last moved, because of the repair in change %d", change.Seq), nil
			}
			for _, update := range transaction.Updates {
				delete(refs, update.Ref)
			}
		}
	}
	return "the retained log is too short to tell when it last moved", nil
}
