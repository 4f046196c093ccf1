package node

import (
	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/base/metrics"
)

// exportMetrics registers the metrics of the node's parts. It must run before any part is used.
func (n *Node) exportMetrics(m *metrics.Registry) {
	n.Registry.Export(m)
	n.Receive.Export(m)
	n.Upkeep.Export(m)
	m.WatchQueue("walk", n.Repos.Visible.LongWalks.Load)
	m.WatchQueue("git_fetch", n.Upload.Slots.Load)
	if n.git != nil {
		m.WatchQueue("git_query", n.git.Queries.Load)
		m.WatchQueue("git_push", n.git.Pushes.Load)
	}
	m.Watch(func(s metrics.Scrape) {
		tables, blocks := n.Registry.Blobs.Stats()
		for name, stats := range map[string]lru.Stats{
			"refs": tables, "blocks": blocks, "objects": n.Registry.Blobs.Decoded.Stats(),
			"disk": n.disk.Stats(), "responses": n.Upload.Responses.Stats(),
		} {
			cache := s.With("cache", name)
			cache.Counter("cache_hits_total", "Values that were found in a cache.", float64(stats.Hits))
			cache.Counter("cache_misses_total", "Values that had to be read or built.", float64(stats.Misses))
			cache.Gauge("cache_bytes", "Bytes that a cache holds.", float64(stats.Used))
			cache.Gauge("cache_limit_bytes", "The most bytes that a cache may hold.", float64(stats.Limit))
		}
	})
}
