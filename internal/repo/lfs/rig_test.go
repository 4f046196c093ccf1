package lfs_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"iter"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/node"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/repair"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/service/backup"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

var (
	findGit = sync.OnceValues(func() (*stock.Git, error) { return stock.Find(context.Background()) })
	noActor manifest.Actor
)

// testNode is a node in this process. Its methods name an LFS object by its content.
type testNode struct {
	*node.Node
	t   *testing.T
	ctx context.Context
}

func newTestNode(t *testing.T) testNode { return serve(t, storetest.NewMemory()) }

func serve(t *testing.T, s store.Store) testNode {
	git, err := findGit()
	must(t, err)
	config := node.Defaults()
	config.CacheDir = t.TempDir()
	n, err := node.Start(t.Context(), s, git, config, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	return testNode{n, t, t.Context()}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func oidOf(content string) manifest.Digest { return sha256.Sum256([]byte(content)) }

func (s testNode) name(text string) repo.Name {
	name, err := repo.ParseName("o/" + text)
	must(s.t, err)
	return name
}

func (s testNode) open(name string) *snapshot.Snapshot {
	s.t.Helper()
	snap, err := s.LFSUploads.OpenOrCreate(s.ctx, s.name(name), noActor)
	must(s.t, err)
	return snap
}

func (s testNode) tryUpload(name, content string) error {
	upload, err := s.Upkeep.LFS.Receive(oidOf(content), int64(len(content)), strings.NewReader(content))
	must(s.t, err)
	defer upload.Close()
	return s.LFSUploads.Put(s.ctx, s.open(name), upload)
}

func (s testNode) upload(name, content string) { must(s.t, s.tryUpload(name, content)) }

func (s testNode) tryFork(name, as string) error {
	source, err := s.Repos.Open(s.ctx, s.name(name))
	if err != nil {
		return err
	}
	return errorOf(s.Lifecycle.Fork(s.ctx, source, repo.ForkRequest{Name: s.name(as), LFS: repo.AllLFS}))
}

func (s testNode) fork(name, as string) { must(s.t, s.tryFork(name, as)) }

func (s testNode) delete(name string) {
	must(s.t, errorOf(s.Lifecycle.Delete(s.ctx, s.name(name), noActor)))
}

func (s testNode) sweep(name string, retain upkeep.Retention) {
	must(s.t, errorOf(s.Maintenance.Sweep(s.ctx, s.name(name), upkeep.SweepRequest{Retain: retain})))
}

// destroy deletes a repository and lets its retention period pass.
func (s testNode) destroy(name string) {
	s.delete(name)
	s.sweep(name, 0)
}

func (s testNode) purge(name, content string) error {
	return errorOf(s.Maintenance.PurgeLFS(s.ctx, s.name(name), oidOf(content), false))
}

func (s testNode) find(name, content string) (lfs.Object, error) {
	return s.Upkeep.LFS.Find(s.ctx, s.open(name), oidOf(content))
}

func (s testNode) expect(name, content string, readable bool) {
	s.t.Helper()
	o, err := s.find(name, content)
	if !readable && errors.Is(err, lfs.ErrNotFound) {
		return
	}
	if !readable || err != nil {
		s.t.Fatalf("%s should read %q: %t, but finds %+v, %v", name, content, readable, o, err)
	}
	r := s.Upkeep.LFS.Open(s.ctx, o)
	defer r.Close()
	if got, err := io.ReadAll(r); err != nil || string(got) != content {
		s.t.Fatalf("%s reads %q for %q: %v", name, got, content, err)
	}
}

// problems returns the problems that a check of the repository finds.
func (s testNode) problems(name string) string {
	report, err := s.Repair.InspectNamed(s.ctx, s.name(name).String(), repair.Request{Progress: io.Discard})
	must(s.t, err)
	var problems []string
	for _, f := range report.Findings {
		problems = append(problems, f.Problem)
	}
	return strings.Join(problems, "\n")
}

func (s testNode) keys(part string) (keys []string) {
	for entry, err := range s.Store.List(s.ctx, "") {
		must(s.t, err)
		if strings.Contains(entry.Key, part) {
			keys = append(keys, entry.Key)
		}
	}
	return keys
}

// damage gives the key of the object "right" other bytes.
func (s testNode) damage(name, instead string) string {
	o, err := s.find(name, "right")
	must(s.t, errors.Join(err, s.Store.Delete(s.ctx, o.Key()), s.Store.Create(s.ctx, o.Key(), store.Bytes([]byte(instead)))))
	return o.Key()
}

func (s testNode) copyTo(dst store.Store, checkAll bool) []backup.Problem {
	summary, err := backup.Copy(s.ctx, s.Store, dst, backup.Options{Scratch: s.Registry.Blobs.Disk(), Progress: io.Discard, CheckAll: checkAll})
	must(s.t, err)
	return summary.Problems
}

// interrupted is a store that calls run in the first operation that matches: before a Create or
// Delete, and after a Swap or List.
type interrupted struct {
	store.Store
	operation, part string
	run             func() error
	done            atomic.Bool
}

// interrupt returns another node on the same store, which calls run in its first matching
// operation. The test fails if there is none.
func (s testNode) interrupt(operation, part string, run func() error) testNode {
	i := &interrupted{Store: s.Store, operation: operation, part: part, run: run}
	s.t.Cleanup(func() {
		if !i.done.Load() {
			s.t.Errorf("there was no %s of %s", operation, part)
		}
	})
	return serve(s.t, i)
}

func (i *interrupted) at(operation, key string) error {
	if operation == i.operation && strings.Contains(key, i.part) && !i.done.Swap(true) {
		return i.run()
	}
	return nil
}

func (i *interrupted) Create(ctx context.Context, key string, value *io.SectionReader) error {
	if err := i.at("create", key); err != nil {
		return err
	}
	return i.Store.Create(ctx, key, value)
}

func (i *interrupted) Delete(ctx context.Context, key string) error {
	if err := i.at("delete", key); err != nil {
		return err
	}
	return i.Store.Delete(ctx, key)
}

func (i *interrupted) Swap(ctx context.Context, key string, old store.Version, data []byte) (store.Version, error) {
	version, err := i.Store.Swap(ctx, key, old, data)
	return version, errors.Join(err, i.at("swap", key))
}

func (i *interrupted) List(ctx context.Context, prefix string) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for entry, err := range i.Store.List(ctx, prefix) {
			if !yield(entry, err) {
				return
			}
		}
		if err := i.at("list", prefix); err != nil {
			yield(store.Entry{}, err)
		}
	}
}
