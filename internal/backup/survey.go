package backup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/blobs"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/webhook"
)

// survey reads all mutable keys, and refuses a copy that would lose something.
// It writes nothing.
func (c *copier) survey(ctx context.Context) (err error) {
	if err := CheckSource(ctx, c.src); err != nil {
		return inSource(err)
	}
	if _, err := formatOf(ctx, c.dst); err != nil {
		return inDestination(err)
	}
	if c.receipts, err = readReceipts(ctx, c.src, c.dst); err != nil {
		return err
	}
	if err := c.listMutable(ctx); err != nil {
		return err
	}
	// Names first: a repository that is read later is at least as new as its name.
	if err := each(ctx, maxRequests, c.records, c.read); err != nil {
		return err
	}
	for _, m := range c.records {
		c.noteName(ctx, m)
	}
	if err := each(ctx, maxRequests, slices.Collect(maps.Values(c.repos)), c.comparePointer); err != nil {
		return err
	}
	return each(ctx, 1, c.records, c.compareRecord)
}

func (c *copier) listMutable(ctx context.Context) error {
	seen := map[string]bool{formatKey: true}
	list := func(s store.Mutable) error {
		for key, err := range s.Keys(ctx, "") {
			if err != nil {
				return err
			}
			if id, isPointer := pointerOf(key); isPointer {
				c.repository(id)
			} else if !seen[key] && !staysBehind(key) {
				seen[key], c.records = true, append(c.records, &mutable{key: key})
			}
		}
		return nil
	}
	if err := list(c.dst); err != nil {
		return inDestination(err)
	}
	return inSource(list(c.src))
}

func (c *copier) read(ctx context.Context, m *mutable) (err error) {
	if m.dst, err = load(ctx, c.dst, m.key); err != nil {
		return inDestination(err)
	}
	if m.src, err = load(ctx, c.src, m.key); isDamage(err) {
		m.damage, err = inSource(err), nil
	}
	return inSource(err)
}

// noteName adds the repositories of a name, which may be newer than the listing.
func (c *copier) noteName(ctx context.Context, m *mutable) {
	name := strings.TrimPrefix(m.key, repo.NamePrefix)
	if was, err := bindingIn(ctx, m.key, m.dst); err == nil && was != nil {
		c.repository(was.ID).name = name
	}
	b, err := bindingIn(ctx, m.key, m.src)
	if err != nil {
		m.damage = inSource(err)
	} else if b != nil {
		m.names = c.repository(b.ID)
		m.names.name = name
		for _, id := range b.Previous {
			c.repository(id).name = fmt.Sprintf("%s (deleted, %s)", name, id)
		}
	}
}

func ownHistory(format string, args ...any) error {
	const advice = "nothing was overwritten: check the order of the arguments, or copy to a new place"
	return fmt.Errorf("%w (%s), so %s", ErrOwnHistory, fmt.Sprintf(format, args...), advice)
}

func (c *copier) compareRecord(ctx context.Context, m *mutable) error {
	switch {
	case !m.contested():
	case m.inSource() && (c.receipts.vouchFor(m) || m.renamedOnward(ctx)):
	case m.inSource() && webhook.IsHook(m.key):
	case isSetting(m.key):
		m.kept = true
		c.tally.keep(m.key)
	case m.inSource():
		return ownHistory("%s was changed there", m.key)
	default: // A mutable key is never deleted, so the source never had it.
		return ownHistory("only it has %s", m.key)
	}
	return nil
}

func (c *copier) comparePointer(ctx context.Context, r *repository) error {
	m := r.pointer
	if err := c.read(ctx, m); err != nil || !m.contested() {
		return err
	}
	if !m.inSource() {
		return c.explainAbsence(r)
	}
	was, err := r.linkIn(m.dst)
	if err != nil {
		return inDestination(err)
	}
	now, damage := r.linkIn(m.src)
	if m.damage = inSource(damage); m.damage == nil {
		err = c.compareChain(ctx, r, was, now)
	}
	return err
}

// explainAbsence takes a pointer for lost if it came from the source, which still has its name.
func (c *copier) explainAbsence(r *repository) error {
	if !c.receipts.vouchFor(r.pointer) || !slices.ContainsFunc(c.records, func(m *mutable) bool { return m.names == r }) {
		return ownHistory("only it has the repository %s", r.name)
	}
	r.pointer.damage = inSource(fmt.Errorf("%s: %w", r.pointer.key, store.ErrNotFound))
	return nil
}

// compareChain asks the source's manifests. Where those are swept, it takes a receipt's word.
func (c *copier) compareChain(ctx context.Context, r *repository, was, now manifest.Link) error {
	if was.Seq > now.Seq {
		return ownHistory("%s is at change %d there, and at change %d in the source", r.name, was.Seq, now.Seq)
	}
	var ancestor manifest.Link
	s, err := snapshot.Load(ctx, blobs.New(c.src, c.Scratch), r.id, now)
	if err == nil {
		ancestor, err = s.LinkTo(ctx, was.Seq)
	}
	switch {
	case err == nil && ancestor != was:
		return ownHistory("change %d of %s was made there", was.Seq, r.name)
	case !isDamage(err):
		return inSource(err)
	case !c.receipts.vouchFor(r.pointer):
		return ownHistory("change %d of %s was not copied there from this source", was.Seq, r.name)
	}
	return nil
}
