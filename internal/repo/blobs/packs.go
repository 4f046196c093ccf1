package blobs

import (
	"bytes"
	"context"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// OpenPack is a whole stored pack, which can be read until it is closed. Its Data is safe for
// concurrent use, and returns only verified bytes.
type OpenPack struct {
	pack.Pack

	open *openValue // Nil for a small pack.
}

// OpenWhole downloads all of a pack unless it is cached, and parses its index. It is for work that
// reads most of a pack. Any other should use a Source.
func (s *Store) OpenWhole(ctx context.Context, f object.Format, p manifest.Pack) (*OpenPack, error) {
	data := s.Source(f, p, manifest.KindPack)
	defer data.Close()
	data.prefetchWhole(ctx)
	index, err := data.value.index().parseIndex(ctx)
	if err != nil {
		return nil, err
	}
	v := &data.value
	opened := &OpenPack{Pack: pack.Pack{Size: v.size, Index: index}}
	if v.isSmall() {
		content, err := v.small(ctx)
		if err != nil {
			return nil, err
		}
		opened.Data = bytes.NewReader(content)
		return opened, nil
	}
	opened.open = v.acquire()
	if _, err := v.readableFile(ctx, opened.open); err != nil {
		opened.Close()
		return nil, err
	}
	// A read may have to repair the file, long after the context of this call has ended.
	opened.Data = wholeReader{context.WithoutCancel(ctx), v, opened.open}
	return opened, nil
}

// Close lets the cache evict the pack.
func (p *OpenPack) Close() {
	if p.open != nil {
		p.open.release()
		p.open = nil
	}
}

// PackFile returns a pack's data as a file in the disk cache, which the caller must release.
func (s *Store) PackFile(ctx context.Context, p manifest.Pack) (*cache.File, error) {
	v := s.value("", p, manifest.KindPack) // The object format matters only to what is derived.
	return v.file(ctx)
}

// GitIndexFile returns a pack's index as a file in the disk cache, in git's own format. The caller must
// release it.
func (s *Store) GitIndexFile(ctx context.Context, f object.Format, p manifest.Pack) (*cache.File, error) {
	v := s.value(f, p, kindGitIndex)
	return v.file(ctx)
}
