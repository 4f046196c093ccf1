package publish

import "github.com/refkeeper/refkeeper/internal/repo/format/manifest"

// Version returns the version of the storage format that this node writes. It is Version1 until the
// node has learned of a newer one, and it never falls.
func (g *Registry) Version() manifest.Version {
	return max(manifest.Version(g.version.Load()), manifest.Version1)
}

// RaiseVersion tells the registry that the store has at least the given version.
func (g *Registry) RaiseVersion(version manifest.Version) {
	for {
		current := g.version.Load()
		if current >= uint32(version) || g.version.CompareAndSwap(current, uint32(version)) {
			return
		}
	}
}
