package snapshot

import (
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/blobs"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// Objects reads the objects in a list of stored packs, and never those in other packs that the
// cache may hold. It reads only the blocks that it needs, unless a caller asks for a WholePack. It is not
// safe for concurrent use, and must be closed.
type Objects struct {
	*graph.History

	blobs   *blobs.Store
	packs   []manifest.Pack
	sources []*blobs.Source
	// whole is in the order of packs. It is nil until a pack is opened whole.
	whole []*blobs.OpenPack
}

// Objects returns the snapshot's objects. It does no I/O.
func (s *Snapshot) Objects() *Objects { return s.ObjectsIn(s.Packs) }

// ObjectsIn returns the objects of some of the repository's packs.
func (s *Snapshot) ObjectsIn(packs []manifest.Pack) *Objects {
	o := &Objects{blobs: s.blobs, packs: packs}
	storages := make([]pack.Storage, len(packs))
	for i := range packs {
		storages[i] = &storage{objects: o, format: s.Format, listed: &packs[i]}
	}
	var graphFile ranged.Source
	if len(packs) > 0 && !packs[0].Graph.IsZero() {
		graphFile = graphSource{o.open(s.Format, packs[0], manifest.KindGraph)}
	}
	o.History = graph.New(pack.NewSet(s.Format, storages), graphFile)
	return o
}

func (o *Objects) open(f object.Format, p manifest.Pack, kind manifest.Kind) *blobs.Source {
	source := o.blobs.Source(f, p, kind)
	o.sources = append(o.sources, source)
	return source
}

// WholePack makes all of the pack at a place in the list readable, until CloseWholePacks. That downloads
// the pack, and holds its index in memory.
func (o *Objects) WholePack(ctx context.Context, place int) (pack.Pack, error) {
	if o.whole == nil {
		o.whole = make([]*blobs.OpenPack, len(o.packs))
	}
	if o.whole[place] == nil {
		opened, err := o.blobs.OpenWhole(ctx, o.Format(), o.packs[place])
		if err != nil {
			return pack.Pack{}, err
		}
		o.whole[place] = opened
	}
	return o.whole[place].Pack, nil
}

// WholePacks is WholePack for all the packs, in parallel.
func (o *Objects) WholePacks(ctx context.Context) ([]pack.Pack, error) {
	o.CloseWholePacks()
	o.whole = make([]*blobs.OpenPack, len(o.packs))
	packs := make([]pack.Pack, len(o.packs))
	return packs, parallel.Range(ctx, store.Parallel, len(packs), func(ctx context.Context, place int) (err error) {
		packs[place], err = o.WholePack(ctx, place)
		return err
	})
}

// CloseWholePacks lets the cache evict the packs that were opened whole.
func (o *Objects) CloseWholePacks() {
	for _, p := range o.whole {
		if p != nil {
			p.Close()
		}
	}
	o.whole = nil
}

// Close lets the cache evict all that was read.
func (o *Objects) Close() {
	o.CloseWholePacks()
	for _, source := range o.sources {
		source.Close()
	}
	o.sources = nil
}

// graphSource tells package graph which errors it can do without the graph for.
type graphSource struct{ *blobs.Source }

func (g graphSource) Block(ctx context.Context, offset int64) (ranged.Block, error) {
	block, err := g.Source.Block(ctx, offset)
	if damage.Is(err) {
		err = fmt.Errorf("%w: %w", graph.ErrUnreadable, err)
	}
	return block, err
}
