package blobs

import (
	"context"
	"crypto/sha256"
	"io"
	"strings"
	"sync"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/format/sorted"
	"github.com/refkeeper/refkeeper/internal/store"
)

// maxInlineTransactions is the most bytes of transactions that a manifest holds itself.
const maxInlineTransactions = 32 << 10

// Batch collects new values of one repository and one epoch. It gives each value its name at once,
// and stores them all in parallel when Store is called.
type Batch struct {
	store *Store
	repo  manifest.RepoID
	epoch uint64
	// version is the storage format to write.
	version manifest.Version
	writes  []write
	// copies are the writes that also go into the disk cache.
	copies []write
}

type write struct {
	key   string
	value *io.SectionReader
	// onStored, if it is set, puts the value in the memory cache for its first reader.
	onStored func(manifest.Blob)
	blob     manifest.Blob
}

// Batch starts an empty batch, which writes the given version of the storage format.
func (s *Store) Batch(repo manifest.RepoID, epoch uint64, version manifest.Version) *Batch {
	return &Batch{store: s, repo: repo, epoch: epoch, version: version}
}

func (b *Batch) add(kind manifest.Kind, digest manifest.Digest, value *io.SectionReader, onStored func(manifest.Blob)) manifest.Blob {
	blob := manifest.Blob{Repo: b.repo, Epoch: b.epoch, Digest: digest, Size: value.Size()}
	key := manifest.Value{Kind: kind, Blob: blob}.Key()
	b.writes = append(b.writes, write{key: key, value: value, onStored: onStored, blob: blob})
	return blob
}

// Bytes adds a value that is not worth caching.
func (b *Batch) Bytes(kind manifest.Kind, data []byte) manifest.Blob {
	return b.add(kind, sha256.Sum256(data), store.Bytes(data), nil)
}

// Table adds a table of refs or of annotations.
func (b *Batch) Table(t sorted.Table) manifest.Blob {
	value := io.NewSectionReader(strings.NewReader(t.Raw()), 0, int64(len(t.Raw())))
	return b.add(manifest.KindTable, sha256.Sum256([]byte(t.Raw())), value, func(blob manifest.Blob) {
		b.store.tables.cacheFor(blob).Put(keyOf(blob), t)
	})
}

// Manifest adds a manifest. It first raises the manifest's version to the batch's, and moves its
// transactions to a journal if they are too large.
func (b *Batch) Manifest(m *manifest.Manifest) (manifest.Link, error) {
	m.Version = max(m.Version, b.version)
	journal, err := manifest.EncodeJournal(m.Transactions)
	if err != nil {
		return manifest.Link{}, err
	}
	if len(journal) > maxInlineTransactions {
		m.Journal = b.Bytes(manifest.KindJournal, journal)
		m.Transactions = nil
	}
	data, err := m.Encode()
	link := manifest.Link{Seq: m.Seq, Epoch: b.epoch, Digest: sha256.Sum256(data)}
	b.writes = append(b.writes, write{key: link.Key(b.repo), value: store.Bytes(data)})
	return link, err
}

// Store returns once all the values are stored.
func (b *Batch) Store(ctx context.Context) error {
	var copying sync.WaitGroup
	defer copying.Wait()
	for _, w := range b.copies {
		copying.Go(func() { b.copyToCache(ctx, w) })
	}
	return parallel.Each(ctx, store.Parallel, b.writes, func(ctx context.Context, w write) error {
		err := b.store.store.Create(ctx, w.key, w.value)
		if err == nil && w.onStored != nil {
			w.onStored(w.blob)
		}
		return err
	})
}

// copyToCache saves the value's first reader a download. If it fails, nothing else is lost.
func (b *Batch) copyToCache(ctx context.Context, w write) {
	if !b.store.disk.HasRoomFor(w.blob.Size) {
		return
	}
	file, err := b.store.disk.Get(ctx, keyOf(w.blob), w.blob.Size, func(to io.Writer) error {
		_, err := io.Copy(to, io.NewSectionReader(w.value, 0, w.blob.Size))
		return err
	})
	if err == nil {
		file.Release()
	}
}
