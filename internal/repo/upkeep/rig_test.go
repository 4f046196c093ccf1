package upkeep_test

import (
	"context"
	"crypto/sha256"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/node"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/repair"
	"github.com/refkeeper/refkeeper/internal/repo/repotest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/service/contents"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

const (
	day = units.Day
	// retention is the default, and period is how often the patrol then makes a round.
	retention = time.Duration(upkeep.DefaultRetention)
	period    = 6 * time.Hour

	app, fork = "team/app", "team/fork"
)

var nobody manifest.Actor

// server is a node in this process, whose clock is that of a synctest bubble.
type server struct {
	*node.Node
	t   *testing.T
	ctx context.Context
	log *repotest.Log
}

// runAt starts a node whose clock shows that long after a fixed date, and stops it after work.
// Two calls on one store are a restart, between which the clock may jump either way.
func runAt(t *testing.T, s store.Store, clock time.Duration, work func(server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(365*day + clock)
		work(start(t, s))
	})
}

// run is runAt on a new store.
func run(t *testing.T, work func(server, *storetest.Memory)) {
	t.Helper()
	memory := storetest.NewMemory()
	runAt(t, memory, 0, func(s server) { work(s, memory) })
}

// start starts a node with empty caches and no patrol. No test here needs stock git to run.
func start(t *testing.T, s store.Store) server {
	git := stock.New("")
	config := node.Defaults()
	config.CacheDir = t.TempDir()
	log := &repotest.Log{}
	n, err := node.Start(t.Context(), s, git, config, slog.New(slog.NewTextHandler(log, nil)))
	disktest.Must(t, err)
	t.Cleanup(func() { disktest.Must(t, n.Close()) })
	return server{n, t, t.Context(), log}
}

func (s server) must(err error) {
	s.t.Helper()
	disktest.Must(s.t, err)
}

func failure[T any](_ T, err error) error { return err }

func equal[T comparable](s server, what string, got, want T) {
	s.t.Helper()
	if got != want {
		s.t.Fatalf("%s: got %+v, want %+v. The log:\n%s", what, got, want, s.log)
	}
}

func (s server) logged(phrases ...string) {
	s.t.Helper()
	for _, phrase := range phrases {
		equal(s, "the log has "+phrase, strings.Contains(s.log.String(), phrase), true)
	}
}

func (s server) name(text string) repo.Name {
	name, err := repo.ParseName(text)
	s.must(err)
	return name
}

func (s server) create(name string) *snapshot.Snapshot {
	s.t.Helper()
	created, err := s.Lifecycle.Create(s.ctx, s.name(name), object.SHA1, nobody)
	s.must(err)
	return created
}

func (s server) open(name string) *snapshot.Snapshot {
	s.t.Helper()
	latest, err := s.Repos.Open(s.ctx, s.name(name))
	s.must(err)
	return latest
}

// latest also reads a repository that is deleted, or was never created.
func (s server) latest(id manifest.RepoID) *snapshot.Snapshot {
	s.t.Helper()
	latest, err := s.Registry.Repo(id).Latest(s.ctx)
	s.must(err)
	return latest
}

// push starts a branch for each name, with a pack of its own, and returns the last change.
func (s server) push(name string, branches ...string) *snapshot.Snapshot {
	s.t.Helper()
	for _, branch := range branches {
		w, err := s.Contents.OpenWriter(s.ctx, s.name(name), access.Caller{Admin: true, Actor: manifest.Actor{User: "ana"}})
		s.must(err)
		_, err = w.CreateCommit(s.ctx, contents.CommitRequest{Branch: branch, Orphan: true, Message: branch, AllowEmpty: true})
		w.Close()
		s.must(err)
	}
	return s.open(name)
}

// merge replaces the repository's packs with a new one, so that only its older changes name them.
func (s server) merge(name string) *snapshot.Snapshot {
	s.t.Helper()
	_, merged, err := s.Maintenance.Compact(s.ctx, s.name(name), false, upkeep.Request{})
	s.must(err)
	equal(s, "packs after a merge", len(merged.Packs), 1)
	return merged
}

func (s server) delete(name string) *snapshot.Snapshot {
	s.t.Helper()
	tombstone, err := s.Lifecycle.Delete(s.ctx, s.name(name), nobody)
	s.must(err)
	return tombstone
}

func (s server) fork() *snapshot.Snapshot {
	s.t.Helper()
	source, err := s.Repos.Open(s.ctx, s.name(app))
	s.must(err)
	forked, err := s.Lifecycle.Fork(s.ctx, source, repo.ForkRequest{Name: s.name(fork), LFS: repo.AllLFS})
	s.must(err)
	return forked
}

// upload stores an LFS object in app.
func (s server) upload(content string) manifest.Digest {
	s.t.Helper()
	oid := manifest.Digest(sha256.Sum256([]byte(content)))
	upload, err := s.Upkeep.LFS.Receive(oid, int64(len(content)), strings.NewReader(content))
	s.must(err)
	defer upload.Close()
	s.must(s.LFSUploads.Put(s.ctx, s.open(app), upload))
	return oid
}

func (s server) gc(name string, retain time.Duration) upkeep.SweepResult {
	s.t.Helper()
	swept, err := s.Maintenance.Sweep(s.ctx, s.name(name), upkeep.SweepRequest{Retain: upkeep.Retention(retain)})
	s.must(err)
	return swept
}

func (s server) retain(d time.Duration) {
	s.t.Helper()
	s.must(s.Upkeep.SetRetention(s.ctx, upkeep.Retention(d)))
}

func (s server) round() upkeep.Round {
	s.t.Helper()
	round, err := s.Upkeep.PatrolOnce(s.ctx)
	s.must(err)
	return round
}

// serve lets time pass, with a patrol round after each period, and returns the last round.
func (s server) serve(d time.Duration) (last upkeep.Round) {
	s.t.Helper()
	for range d / period {
		time.Sleep(period)
		last = s.round()
	}
	return last
}

// keys lists the immutable keys that contain part, in order.
func (s server) keys(part string) (keys []string) {
	s.t.Helper()
	for entry, err := range s.Store.List(s.ctx, "") {
		s.must(err)
		if strings.Contains(entry.Key, part) {
			keys = append(keys, entry.Key)
		}
	}
	slices.Sort(keys)
	return keys
}

// expectStored fails unless all the keys are stored.
func (s server) expectStored(keys ...string) {
	s.t.Helper()
	stored := s.keys("")
	for _, key := range keys {
		equal(s, "the store has "+key, slices.Contains(stored, key), true)
	}
}

// retains reports whether a change's manifest is still stored.
func (s server) retains(change *snapshot.Snapshot) bool {
	s.t.Helper()
	return len(s.keys(change.Link.Key(change.Repo))) > 0
}

// problems are what "repo check" finds, a line for each.
func (s server) problems(name string) (lines string) {
	s.t.Helper()
	report, err := s.Repair.InspectNamed(s.ctx, name, repair.Request{Progress: io.Discard})
	s.must(err)
	for _, finding := range report.Findings {
		lines += finding.Problem + "\n"
	}
	return lines
}

// damageKind is a way in which a key can be damaged.
type damageKind string

const (
	missing damageKind = "missing"
	corrupt damageKind = "corrupt"
)

func eachDamageKind(t *testing.T, test func(*testing.T, damageKind)) {
	for _, h := range []damageKind{missing, corrupt} {
		t.Run(string(h), func(t *testing.T) { test(t, h) })
	}
}

func (s server) damageValue(h damageKind, key string) {
	s.t.Helper()
	s.expectStored(key)
	s.must(s.Store.Delete(s.ctx, key))
	if h == corrupt {
		s.must(s.Store.Create(s.ctx, key, store.Bytes([]byte("rot"))))
	}
}

func (s server) damageRecord(h damageKind, memory *storetest.Memory, key string) {
	s.t.Helper()
	s.must(failure(memory.Load(s.ctx, key, store.Absent)))
	memory.Lose(key)
	if h == corrupt {
		s.must(failure(memory.Swap(s.ctx, key, store.Absent, []byte("rot"))))
	}
}

// withoutWitnesses writes a store as the program did before it knew of witnesses.
type withoutWitnesses struct{ store.Store }

func (w withoutWitnesses) Create(ctx context.Context, key string, value *io.SectionReader) error {
	if strings.Contains(key, "witness") {
		return nil
	}
	return w.Store.Create(ctx, key, value)
}

func (w withoutWitnesses) Swap(ctx context.Context, key string, old store.Version, data []byte) (store.Version, error) {
	if strings.Contains(key, "witness") {
		return "dropped", nil
	}
	return w.Store.Swap(ctx, key, old, data)
}
