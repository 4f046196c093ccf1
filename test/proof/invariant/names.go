package invariant

import (
	"context"
	"strings"

	"github.com/refkeeper/refkeeper/internal/repo/names"
)

// checkName requires that a name is bound to every repository that is live under it. So there is at most one, and a
// node that trusts its cache agrees with a node that reads the record.
func (c *Checker) checkName(name string) {
	for repo := range c.chains {
		isLive := func() bool { return c.current(repo).Live() && strings.EqualFold(c.current(repo).Name, name) }
		if isLive() {
			c.checkPointer(repo) // A swap may have taken effect late, inside the store.
		}
		if !isLive() {
			continue
		}
		binding, err := withRetries(func(ctx context.Context) (names.Binding, error) { return names.Load(ctx, c.store, name) })
		if err != nil || binding.ID != repo {
			c.fail(OneName, "%s is live, but its name is bound to %.8s (%v)", c.current(repo), binding.ID, err)
		}
	}
}
