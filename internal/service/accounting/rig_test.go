package accounting_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/node"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/repotest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
	"github.com/refkeeper/refkeeper/internal/service/accounting"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

const kib = 1 << 10

var admin = access.Caller{Admin: true, Actor: manifest.Actor{User: "admin"}}

// server is a node in this process. It measures in the background only after run.
type server struct {
	*node.Node
	*accounting.Service
	t      *testing.T
	ctx    context.Context
	shared store.Store
	faults *faulty.Store
	calls  *atomic.Int64
	log    *repotest.Log
}

func newServer(t *testing.T) server { return start(t, storetest.NewMemory()) }

// peer starts another node on the same store.
func (s server) peer() server { return start(s.t, s.shared) }

func start(t *testing.T, shared store.Store) server {
	s := server{t: t, ctx: t.Context(), shared: shared, faults: faulty.New(shared, func() {}), calls: &atomic.Int64{}, log: &repotest.Log{}}
	s.faults.SetPolicy(func(context.Context, faulty.Call) faulty.Fault {
		s.calls.Add(1)
		return faulty.Fault{}
	})
	config := node.Defaults()
	config.CacheDir = t.TempDir()
	var err error
	s.Node, err = node.Start(s.ctx, s.faults, stock.New(""), config, slog.New(slog.NewTextHandler(s.log, nil)))
	s.must(err)
	s.Service = &accounting.Service{Repos: s.Node.Repos, Usage: s.Node.Usage, Audit: s.Node.Audit}
	t.Cleanup(func() { s.must(s.Close()) })
	return s
}

func (s server) meter() *usage.Meter { return s.Node.Usage }

func (s server) run() { s.t.Cleanup(parallel.Start(s.ctx, s.meter().Run)) }

func (s server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func equal[T comparable](s server, what string, got, want T) {
	s.t.Helper()
	if got != want {
		s.t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func (s server) within(what string, got, least, most int64) {
	s.t.Helper()
	if got < least || got > most {
		s.t.Fatalf("%s: got %d, want from %d to %d", what, got, least, most)
	}
}

// refused requires an error with a code, whose text has the given parts.
func (s server) refused(err error, code fault.Code, parts ...string) {
	s.t.Helper()
	if !fault.Is(err, code) {
		s.t.Fatalf("got the error %v, want one with code %d", err, code)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			s.t.Fatalf("want %q in: %v", part, err)
		}
	}
}

// cost returns the store calls that work makes.
func (s server) cost(work func()) int64 {
	before := s.calls.Load()
	work()
	return s.calls.Load() - before
}

func (s server) name(text string) repo.Name {
	name, err := repo.ParseName(text)
	s.must(err)
	return name
}

func (s server) open(name string) *snapshot.Snapshot {
	s.t.Helper()
	state, err := s.Node.Repos.Open(s.ctx, s.name(name))
	s.must(err)
	return state
}

// noise returns content that does not compress.
func noise(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return string(data)
}

// submit pushes commands, with a pack of the given objects.
func (s server) submit(name string, objects []object.Object, commands ...protocol.Command) (verdicts []error) {
	s.t.Helper()
	request := &protocol.Push{Format: object.SHA1, Commands: commands}
	var data []byte
	if request.HasPack() {
		data = gittest.Pack(object.SHA1, objects...)
	}
	verdicts, err := s.Receive.Submit(s.ctx, s.name(name), admin, request, bytes.NewReader(data))
	if err != nil {
		s.t.Errorf("push to %s: %v", name, err)
		return []error{err}
	}
	return verdicts
}

// tryPush pushes a new branch with a file of the given size, and returns its command.
func (s server) tryPush(name string, size int) (protocol.Command, error) {
	s.t.Helper()
	commit := repotest.NewCommit(noise(size))
	command := protocol.Command{Ref: refname.Branches + rand.Text(), New: commit.ID}
	return command, s.submit(name, commit.Objects(), command)[0]
}

func (s server) push(name string, size int) protocol.Command {
	s.t.Helper()
	command, err := s.tryPush(name, size)
	s.must(err)
	return command
}

func (s server) tryUpload(name, content string) error {
	into, err := s.LFSUploads.OpenOrCreate(s.ctx, s.name(name), admin.Actor)
	s.must(err)
	upload, err := s.Upkeep.LFS.Receive(sha256.Sum256([]byte(content)), int64(len(content)), strings.NewReader(content))
	s.must(err)
	defer upload.Close()
	return s.LFSUploads.Put(s.ctx, into, upload)
}

func (s server) fork(name, as string) {
	s.t.Helper()
	s.must(errorOf(s.Lifecycle.Fork(s.ctx, s.open(name), repo.ForkRequest{Name: s.name(as), LFS: repo.AllLFS})))
}

func (s server) rename(name, as string) error {
	return errorOf(s.Lifecycle.Rename(s.ctx, s.name(name), s.name(as), admin.Actor))
}

func (s server) delete(name string) {
	s.t.Helper()
	s.must(errorOf(s.Lifecycle.Delete(s.ctx, s.name(name), admin.Actor)))
}

// gc sweeps a name, and retains nothing.
func (s server) gc(name string) {
	s.t.Helper()
	s.must(errorOf(s.Maintenance.Sweep(s.ctx, s.name(name), upkeep.SweepRequest{})))
}

func (s server) flush() {
	s.t.Helper()
	s.must(s.meter().Flush(s.ctx))
}

func (s server) patrol() {
	s.t.Helper()
	s.must(errorOf(s.Upkeep.PatrolOnce(s.ctx)))
	s.flush()
}

func (s server) setQuota(name, size string) {
	s.t.Helper()
	_, _, err := s.SetQuota(s.ctx, name, size)
	s.must(err)
}

// report returns all pages of a query, by name. It reads them in pages of two.
func (s server) report(query accounting.Query) map[string]usage.Row {
	s.t.Helper()
	rows := map[string]usage.Row{}
	query.Limit = 2
	for {
		page, err := s.Report(s.ctx, admin, query)
		s.must(err)
		for _, row := range page.Rows {
			equal(s, "an earlier row for "+row.Name, rows[row.Name], usage.Row{})
			rows[row.Name] = row
		}
		if page.Next == "" {
			return rows
		}
		query.After = page.Next
	}
}

func (s server) repositories() map[string]usage.Row {
	s.t.Helper()
	return s.report(accounting.Query{})
}

func (s server) owners() map[string]usage.Row {
	s.t.Helper()
	return s.report(accounting.Query{ByOwner: true})
}

// stored returns what the store really has for some repositories.
func (s server) stored(ids ...manifest.RepoID) (size int64) {
	for _, id := range ids {
		for entry, err := range s.shared.List(s.ctx, id.Prefix()) {
			s.must(err)
			size += entry.Size
		}
	}
	return size
}

// keys lists the keys of both spaces under a prefix.
func (s server) keys(prefix string) (keys []string) {
	for key, err := range s.shared.Keys(s.ctx, prefix) {
		s.must(err)
		keys = append(keys, key)
	}
	for entry, err := range s.shared.List(s.ctx, prefix) {
		s.must(err)
		keys = append(keys, entry.Key)
	}
	return keys
}

func (s server) garble(key string) {
	old, err := s.shared.Load(s.ctx, key, "")
	s.must(err)
	s.must(errorOf(s.shared.Swap(s.ctx, key, old.Version, []byte("garbled"))))
}

func (s server) lose(key string) { s.shared.(*storetest.Memory).Lose(key) }
