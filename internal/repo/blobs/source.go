package blobs

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// Source reads one of a stored pack's values in verified blocks. It is for one goroutine, and must
// be closed.
type Source struct {
	store  *Store
	format object.Format
	listed manifest.Pack
	kind   manifest.Kind
}

// Source returns the pack's value of one kind: KindPack, KindIndex, KindOrder or KindGraph. It does
// no I/O. An index or an order table that is missing or damaged is derived from the pack.
func (s *Store) Source(f object.Format, p manifest.Pack, kind manifest.Kind) *Source {
	return &Source{store: s, format: f, listed: p, kind: kind}
}

// Size returns the size of the value. It is zero for the graph of a pack that has none.
func (s *Source) Size() int64 {
	switch s.kind {
	case manifest.KindPack:
		return s.listed.Data.Size
	case manifest.KindIndex:
		return s.listed.Index.Size
	case manifest.KindOrder:
		return pack.OrderSize(s.listed.Objects)
	}
	return s.listed.Graph.Size
}

// Block returns the part of the value that holds the byte at offset.
func (s *Source) Block(ctx context.Context, _ int64) (ranged.Block, error) {
	if s.kind == manifest.KindPack || s.kind == manifest.KindGraph {
		value := manifest.Value{Kind: s.kind, Blob: s.listed.Data}
		if s.kind == manifest.KindGraph {
			value.Blob = s.listed.Graph
		}
		data, err := s.store.packs.Load(ctx, keyOf(value.Blob), func() ([]byte, error) {
			return s.store.read(ctx, value.Key(), value.Digest, value.Size, value.Size)
		})
		return ranged.Block{Data: data}, err
	}
	indexes, err := s.store.Indexes(ctx, s.format, []manifest.Pack{s.listed})
	if err != nil {
		return ranged.Block{}, err
	}
	if s.kind == manifest.KindIndex {
		return ranged.Block{Data: indexes[0].Bytes()}, nil
	}
	key := keyOf(s.listed.Index)
	key.Derived = true
	data, err := s.store.packs.Load(ctx, key, func() ([]byte, error) { return indexes[0].OrderTable(), nil })
	return ranged.Block{Data: data}, err
}

// Prefetch is only a hint.
func (s *Source) Prefetch(context.Context, ...ranged.Span) {}

// Close lets the cache evict what the Source was reading.
func (s *Source) Close() {}

// OpenWhole makes all of a pack readable, with its parsed index. Its Data is safe for concurrent use.
func (s *Store) OpenWhole(ctx context.Context, f object.Format, p manifest.Pack) (*OpenPack, error) {
	indexes, err := s.Indexes(ctx, f, []manifest.Pack{p})
	if err != nil {
		return nil, err
	}
	return s.Open(ctx, p.Data, indexes[0])
}
