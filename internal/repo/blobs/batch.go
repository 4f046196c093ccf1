package blobs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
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

// Table adds a ref table.
func (b *Batch) Table(t reftable.Table) manifest.Blob {
	value := io.NewSectionReader(strings.NewReader(t.Raw()), 0, int64(len(t.Raw())))
	return b.add(manifest.KindTable, sha256.Sum256([]byte(t.Raw())), value, func(blob manifest.Blob) {
		b.store.tables.cacheFor(blob).Put(keyOf(blob), t)
	})
}

// Pack adds a pack and its index. The data must stay readable until Store returns.
func (b *Batch) Pack(p pack.Pack) (manifest.Pack, error) {
	data, err := b.addPackData(io.NewSectionReader(p.Data, 0, p.Size))
	if err != nil {
		return manifest.Pack{}, fmt.Errorf("read a new pack: %w", err)
	}
	raw := p.Index.Bytes()
	index := b.add(manifest.KindIndex, sha256.Sum256(raw), store.Bytes(raw), func(blob manifest.Blob) {
		b.store.indexes.cacheFor(blob).Put(keyOf(blob), p.Index)
	})
	return manifest.Pack{Data: data, Index: index, Objects: p.Index.Len()}, nil
}

func (b *Batch) addPackData(value *io.SectionReader) (manifest.Blob, error) {
	if value.Size() > maxMemoryPack {
		hash := sha256.New()
		_, err := io.CopyBuffer(hash, io.NewSectionReader(value, 0, value.Size()), make([]byte, 1<<20))
		return b.add(manifest.KindPack, manifest.Digest(hash.Sum(nil)), value, nil), err
	}
	data := make([]byte, value.Size())
	_, err := io.ReadFull(value, data)
	cacheData := func(blob manifest.Blob) { b.store.packs.Put(keyOf(blob), data) }
	return b.add(manifest.KindPack, sha256.Sum256(data), store.Bytes(data), cacheData), err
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
	return parallel.Each(ctx, store.Parallel, b.writes, func(ctx context.Context, w write) error {
		err := b.store.store.Create(ctx, w.key, w.value)
		if err == nil && w.onStored != nil {
			w.onStored(w.blob)
		}
		return err
	})
}
