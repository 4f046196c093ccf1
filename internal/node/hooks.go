package node

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
)

// upkeepHooks returns what the node's other parts do when the patrol visits a repository, and around a sweep.
func (n *Node) upkeepHooks(responses *cache.Responses) (hooks upkeep.Hooks) {
	hooks.Visit = append(hooks.Visit, n.Catalogue.Visit, n.Usage.Visit, n.Audit.FillGaps)
	hooks.Visit = append(hooks.Visit, func(ctx context.Context, s *snapshot.Snapshot) error {
		return n.credentials.MarkNamesInRules(ctx, s.Rules) // The first release may have made the rules.
	})
	hooks.BeforeSweep = append(hooks.BeforeSweep, n.Audit.FillGaps)
	hooks.AfterSweep = append(hooks.AfterSweep, func(_ context.Context, s *snapshot.Snapshot) error {
		n.Usage.Notify(s)
		return nil
	})
	hooks.Expire = append(hooks.Expire, n.Audit.Expire)
	hooks.Cached = append(hooks.Cached, responses.Repos)
	return hooks
}

// notifyPublished tells the audit log and the meter of usage about a change that this node has published.
func (n *Node) notifyPublished(s *snapshot.Snapshot, transactions []manifest.Transaction) {
	n.Audit.QueuePublished(s, transactions)
	n.Usage.Notify(s)
}

// dropSwept drops from the caches whatever a sweep may have deleted from the store.
func (n *Node) dropSwept(s *snapshot.Snapshot) {
	current := map[manifest.Digest]bool{}
	for _, value := range s.Values() {
		current[value.Digest] = true
	}
	stale := func(key cache.Key) bool { return !current[key.Digest] }
	n.Registry.Blobs.Drop(s.Repo, stale)
	n.Upload.Responses.DropIn(s.Repo, stale)
}

// notifyChange tells event readers, webhooks and the expirer of forks that a repository has a new change.
func (n *Node) notifyChange(s *snapshot.Snapshot) {
	n.Events.Notify(s)
	n.webhooks.Notify(s)
	n.expirer.Notify(s)
}
