package repair

import (
	"context"
	"errors"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Delete frees the name of a repository that is too damaged to be opened. It mends the
// name's record, and returns nil if that was all: the repository can then be deleted as usual.
func (s *Service) Delete(ctx context.Context, name string, actor manifest.Actor) (*snapshot.Snapshot, error) {
	subject, err := s.find(ctx, name)
	if err != nil {
		return nil, err
	}
	if _, err := (&Report{Findings: subject.naming}).Apply(ctx); err != nil {
		return nil, err
	}
	r := s.Registry.Repo(subject.ID)
	if _, err := r.Latest(ctx); !errors.Is(err, store.ErrCorrupt) {
		return nil, err
	}
	if err := s.bury(ctx, subject, actor); err != nil {
		return nil, err
	}
	return r.Latest(ctx)
}

// bury publishes a tombstone with the content of the newest manifest that can be read.
// Those that cannot be read stay in its chain, so sweeps keep all that they may name for
// the retention period.
func (s *Service) bury(ctx context.Context, subject Subject, actor manifest.Actor) error {
	c, err := s.readChain(ctx, subject.ID)
	if err != nil {
		return err
	}
	base, err := c.newestReadable(ctx)
	if err != nil {
		return err
	}
	if base == nil {
		base = snapshot.Empty(c.blobs, c.id, object.SHA1)
		base.Name, base.AnyFormat, base.Horizon = subject.Name, true, max(c.top(), 1)
	}
	m := successor(base.Manifest, base.Link,
		manifest.Transaction{Action: manifest.Repair, Actor: actor, Restored: base.Seq},
		manifest.Transaction{Action: manifest.Delete, Actor: actor})
	m.Seq, m.Ancestors = c.top()+1, nil
	for seq := c.top(); seq > 0; seq &= seq - 1 {
		m.Ancestors = append(m.Ancestors, c.linkTo(seq, base))
	}
	m.Tombstone = manifest.Tombstone{Time: m.Time, Replaced: m.Tombstone.Replaced, Emptied: m.Tombstone.Emptied}
	m.Public = m.Public && base.Seq == c.top()
	c.startAfresh(&m)
	return s.publish(ctx, c, &m)
}

// linkTo returns the best that is known of the link to an ancestor of the heads. If nothing
// is, it makes up one that reads as missing.
func (c *chain) linkTo(seq uint64, base *snapshot.Snapshot) manifest.Link {
	known := slices.Concat([]manifest.Link{base.Link}, base.Ancestors, c.candidates(seq))
	if i := slices.IndexFunc(known, func(l manifest.Link) bool { return l.Seq == seq }); i >= 0 {
		return known[i]
	}
	return manifest.Link{Seq: seq, Epoch: c.epoch}
}
