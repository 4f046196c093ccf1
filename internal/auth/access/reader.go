package access

import (
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// Reader returns c as the reader of a list of live repositories.
func (c Caller) Reader() repo.Reader {
	return repo.Reader{Patterns: c.grantedPatterns(Read), MayRead: c.MayRead}
}

// DeletedReader returns c as the reader of a list of deleted repositories, which shows only those that c may undelete.
func (c Caller) DeletedReader() repo.Reader {
	mayUndelete := func(name repo.Name, _ *snapshot.Snapshot) bool { return c.Has(Administer, name) }
	return repo.Reader{Patterns: c.grantedPatterns(Administer), MayRead: mayUndelete}
}

// grantedPatterns returns the patterns of the repositories to which c has at least a level of access.
func (c Caller) grantedPatterns(level Level) (patterns []string) {
	if c.Admin {
		return []string{catalogue.Everything}
	}
	for _, g := range c.Grants() {
		if g.Level.rank() >= level.rank() {
			patterns = append(patterns, g.Repo)
		}
	}
	return patterns
}
