// Package snapshot reads one state of a repository, which never changes.
//
// A Snapshot wraps a manifest. Its Refs, Annotations and Objects read the tables and packs that the
// manifest names. At, AsOf and History find the earlier snapshots in the chain.
package snapshot

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/blobs"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
	"github.com/refkeeper/refkeeper/internal/repo/format/sorted"
)

// Snapshot is a manifest and the means to read what it names. It holds no more
// than the manifest in memory, and is safe for concurrent use.
type Snapshot struct {
	*manifest.Manifest
	Repo manifest.RepoID
	// Link is where the manifest is stored.
	Link manifest.Link

	blobs                         *blobs.Store
	recentRefs, recentAnnotations sorted.Table
}

// Empty returns the state of a repository before its first manifest.
func Empty(blobStore *blobs.Store, repo manifest.RepoID, f object.Format) *Snapshot {
	return &Snapshot{Manifest: &manifest.Manifest{Format: f, Head: refname.Branches + "main"}, Repo: repo, blobs: blobStore}
}

// New wraps a manifest that the caller has already read.
func New(blobStore *blobs.Store, repo manifest.RepoID, link manifest.Link, m *manifest.Manifest) (*Snapshot, error) {
	recentRefs, err := reftable.Parse(m.Recent)
	if err != nil {
		return nil, blobs.Damaged(link.Key(repo), err)
	}
	recentAnnotations, err := annotation.Parse(m.RecentAnnotations)
	if err != nil {
		return nil, blobs.Damaged(link.Key(repo), err)
	}
	return &Snapshot{Manifest: m, Repo: repo, Link: link, blobs: blobStore, recentRefs: recentRefs, recentAnnotations: recentAnnotations}, nil
}

// Load reads a manifest from the store.
func Load(ctx context.Context, blobStore *blobs.Store, repo manifest.RepoID, link manifest.Link) (*Snapshot, error) {
	m, err := blobStore.Manifest(ctx, repo, link)
	if err != nil {
		return nil, err
	}
	return New(blobStore, repo, link, m)
}

// Blobs returns the store of the values that the snapshot names.
func (s *Snapshot) Blobs() *blobs.Store { return s.blobs }

// Refs returns the stored ref tables, with the manifest's recent ref updates on top.
func (s *Snapshot) Refs(ctx context.Context) (reftable.Stack, error) {
	tables, err := s.blobs.Tables(ctx, s.Tables, reftable.Parse)
	return append(tables, s.recentRefs), err
}

// Annotations returns the stored annotation tables, with the manifest's recent annotations on top. It
// fails if a table is missing: what is left could show a check's earlier success, or lack a rejection.
func (s *Snapshot) Annotations(ctx context.Context) (annotation.Stack, error) {
	tables, err := s.blobs.Tables(ctx, s.AnnotationTables, annotation.Parse)
	if err != nil {
		return nil, err
	}
	return append(tables, s.recentAnnotations), nil
}

// Log returns the transactions that produced the snapshot, in order.
func (s *Snapshot) Log(ctx context.Context) ([]manifest.Transaction, error) {
	return s.blobs.Transactions(ctx, s.Manifest)
}
