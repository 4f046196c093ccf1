package quarantine

import (
	"bufio"
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/repo/visible"
)

// objectInMessage finds the id of the object that one of git's error messages is about.
var objectInMessage = regexp.MustCompile(`\bobject ([0-9a-f]{40,64}): `)

// checkNothingHidden refuses a pack that git has accepted, if the pack links to a hidden object of
// a fork or uses one as a delta base. Git cannot tell hidden objects from the others. The errors
// are the same as for a missing object.
func (in *Incoming) checkNothingHidden(ctx context.Context, completed pack.Pack, stored *visible.Objects) error {
	if stored.ShowsAll() {
		return nil
	}
	for base := range completed.Index.IDsFrom(in.sentEnd()) {
		if err := refuseIfHidden(ctx, stored, base, stock.ErrMissingBase); err != nil {
			return err
		}
	}
	if err := in.checkSubmodules(ctx, completed, stored); err != nil {
		return err
	}
	return completed.VisitLinks(func(link object.Link) error {
		if _, inPack := completed.Index.Type(link.ID); inPack {
			return nil
		}
		return refuseIfHidden(ctx, stored, link.ID, stock.BrokenLink(link.ID))
	})
}

// checkSubmodules treats a submodule entry as a link if it has the name of a file that git reads.
// Git finds those files by name alone, and quotes their lines in the warnings of an archive, which
// could reveal a hidden blob.
func (in *Incoming) checkSubmodules(ctx context.Context, completed pack.Pack, stored *visible.Objects) error {
	trees := completed.NewWalker()
	defer trees.Close()
	for _, row := range completed.Index.RowsBefore(in.sentEnd(), object.Tree) {
		tree, err := trees.Read(row)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		for entry := range in.format.Entries(tree.Data) { // Git has checked them.
			if _, isLink := entry.Mode.Type(); isLink || !isReadByGit(entry.Name) {
				continue
			}
			id := object.ID(entry.ID)
			_, found, err := Union{pack.Packs{completed}, stored}.TypeIfVisible(ctx, id)
			if err != nil {
				return err
			}
			if !found {
				return stock.BrokenLink(id)
			}
		}
	}
	return nil
}

func isReadByGit(name []byte) bool {
	return slices.Contains([]string{".gitattributes", ".gitmodules", ".mailmap"}, string(name))
}

// redactRefusal returns the error to report for a pack that git refused. Git's message about a
// hidden object, or about an object built on a hidden base, would reveal its type or content. Such
// a message is replaced by the error for a missing object.
func (in *Incoming) redactRefusal(ctx context.Context, refusal error, stored *visible.Objects) error {
	if stored.ShowsAll() {
		return refusal
	}
	if err := in.checkNamedBases(ctx, stored); err != nil {
		return err
	}
	for _, match := range objectInMessage.FindAllStringSubmatch(refusal.Error(), -1) {
		id, err := in.format.ParseID(match[1])
		if err != nil {
			continue
		}
		if err := refuseIfHidden(ctx, stored, id, stock.BrokenLink(id)); err != nil {
			return err
		}
	}
	return refusal
}

// checkNamedBases refuses the pack if a delta gives the id of a hidden object as its base.
func (in *Incoming) checkNamedBases(ctx context.Context, stored *visible.Objects) error {
	if in.stats.RefDeltas == 0 {
		return nil
	}
	sent, err := in.spool.Content()
	if err != nil {
		return err
	}
	return pack.EachNamedBase(bufio.NewReader(sent), in.format, in.limits, func(base object.ID) error {
		return refuseIfHidden(ctx, stored, base, stock.ErrMissingBase)
	})
}

func refuseIfHidden(ctx context.Context, stored *visible.Objects, id object.ID, refusal error) error {
	hidden, err := stored.Hides(ctx, id)
	if err == nil && hidden {
		return refusal
	}
	return err
}
