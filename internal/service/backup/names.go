package backup

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/repo/blobs"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/store"
)

// findLostNames reports each repository whose manifest says that it holds a name, while the source's record of that
// name does not list it. This needs no witness. It also finds a name that was lost and then taken by a new repository.
// That name's record must not replace the destination's.
func (c *copier) findLostNames(ctx context.Context) error {
	if c.SourceLags {
		return nil
	}
	for _, repo := range c.repos {
		if repo.named || !repo.pointer.inSource() || repo.pointer.damage != nil {
			continue
		}
		if err := ignoreDamage(c.checkName(ctx, repo)); err != nil { // Damage is reported with its own key.
			return inSource(err)
		}
	}
	return nil
}

// checkName reports the name that repo has lost, if any.
func (c *copier) checkName(ctx context.Context, repo *repository) error {
	head, _, err := repo.readHead(ctx, blobs.New(c.src, c.Scratch), repo.pointer.src)
	if err != nil || !head.HoldsName() {
		return err
	}
	// The repository may be newer than the names that were read.
	binding, err := names.Load(ctx, c.src, head.Name)
	if err != nil || slices.Contains(binding.IDs(), repo.id) {
		return err
	}
	if binding.Exists() {
		// The repository may also have given up the name since its pointer was read.
		now, err := load(ctx, c.src, repo.pointer.key)
		if err != nil || !bytes.Equal(now.Data, repo.pointer.src.Data) {
			return err
		}
	}
	c.reportLostName(repo, head.Name)
	return nil
}

func (c *copier) reportLostName(r *repository, name string) {
	key := names.Key(name)
	cause := lostNameError(key, r)
	i := slices.IndexFunc(c.records, func(m *mutableKey) bool { return m.key == key })
	switch {
	case i >= 0 && c.records[i].damage != nil: // It is reported already.
	case i >= 0 && c.records[i].differsInDestination() && c.receipts.sourceOnceHad(c.records[i]):
		c.records[i].damage = cause
	default:
		c.stats.addProblem(key, cause)
	}
}

func lostNameError(key string, r *repository) error {
	return inSource(fmt.Errorf("%w: %s does not name the repository %s", store.ErrCorrupt, key, r.id))
}
