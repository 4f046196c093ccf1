// Package invariant checks a store after every write to it. It uses the product's
// decoders, and none of its caches, snapshots or rules.
package invariant

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/test/proof/refdb"
)

// Name is an invariant of the specification of Git on object storage.
type Name string

const (
	// Refines says that ref updates are linearizable, and that verdicts are true.
	Refines Name = "Refines"
	// Fence says that a pointer names nothing that is not stored.
	Fence Name = "Fence"
	// ReaderComplete says that every retained or pinned manifest stays whole.
	ReaderComplete Name = "ReaderComplete"
	// PublishedClosed says that a manifest's packs hold all that they or its refs refer to.
	PublishedClosed Name = "PublishedClosed"
	// HeadPublished says that HEAD names a branch whenever one exists.
	HeadPublished Name = "HeadPublished"
	// NoSilentDrop says that an ok which published nothing asked for no change.
	NoSilentDrop Name = "NoSilentDrop"
	// PublishIsAuthorizedChange says that a published push was allowed, and changed a ref.
	PublishIsAuthorizedChange Name = "PublishIsAuthorizedChange"
	// ParentIsPredecessor says that manifests form one chain.
	ParentIsPredecessor Name = "ParentIsPredecessor"
)

// The specification has no names, no landings and no gate. These invariants are Refkeeper's own.
const (
	// OneName says that no two repositories answer to one name.
	OneName Name = "OneName"
	// LandsOnce says that a landing adds its change to the branch's files and history, and that a repeat does not.
	LandsOnce Name = "LandsOnce"
	// LandingKeepsOthers says that a landing undoes and overwrites nothing that the branch has from others.
	LandingKeepsOthers Name = "LandingKeepsOthers"
	// GateHolds says that a push or a landing moves a ref only with the checks and approvals that its rules require.
	GateHolds Name = "GateHolds"
)

// Checker is safe for concurrent use.
type Checker struct {
	store store.Store
	now   func() int64
	// violated is called, one call at a time, whenever an invariant does not hold.
	violated func(Name, string)

	mu        sync.Mutex
	writes    int
	chains    map[manifest.RepoID][]*version
	needed    refCounts
	packs     map[manifest.Digest]*contents
	allowed   map[string][]refdb.Command
	published map[string]Publication
	objects   objects
	changes   map[string]*Change // By request.
	landings  map[*Change][]Landing
}

// Publication is a request that the checker saw take effect.
type Publication struct {
	Repo manifest.RepoID
	Link manifest.Link
	// Name is the repository's name in that manifest.
	Name string
	// Seen is a time after the swap.
	Seen int64
	// Batch counts the transactions that shared the manifest.
	Batch   int
	Updates []refdb.Command
	// Source is what a fork, undelete or restore was to bring back.
	Source refdb.State
	// Gated says that a rule required checks or approvals for one of the updates.
	Gated bool
	// FollowsMove says that an earlier transaction of the manifest moved one of the same refs.
	FollowsMove bool
}

// New returns a checker of s, which must hold no repository yet.
func New(s store.Store, now func() int64, violated func(Name, string)) *Checker {
	return &Checker{
		store: s, now: now, violated: violated,
		chains: map[manifest.RepoID][]*version{}, needed: refCounts{}, packs: map[manifest.Digest]*contents{},
		allowed: map[string][]refdb.Command{}, published: map[string]Publication{},
		objects: objects{byID: map[object.ID]object.Object{}, commits: map[object.ID]commit{}},
		changes: map[string]*Change{}, landings: map[*Change][]Landing{},
	}
}

func (c *Checker) fail(name Name, format string, args ...any) {
	c.violated(name, fmt.Sprintf(format, args...))
}

// Allow tells the checker about a push whose caller has permission for it.
func (c *Checker) Allow(request string, commands []refdb.Command) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.allowed[request] = commands
}

// Published reports whether a request has taken effect.
func (c *Checker) Published(request string) (Publication, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, ok := c.published[request]
	return p, ok
}

// Requests lists the ids of the requests in a stored manifest, which need not be published.
func (c *Checker) Requests(repo manifest.RepoID, link manifest.Link) (requests []string) {
	if v, _, err := c.readVersion(repo, link); err == nil {
		for _, t := range v.log {
			requests = append(requests, t.Actor.Request)
		}
	}
	return requests
}

// Chains returns every manifest that was ever published, oldest first.
func (c *Checker) Chains() map[manifest.RepoID][]*manifest.Manifest {
	c.mu.Lock()
	defer c.mu.Unlock()
	chains := map[manifest.RepoID][]*manifest.Manifest{}
	for repo, chain := range c.chains {
		for _, v := range chain {
			chains[repo] = append(chains[repo], v.Manifest)
		}
	}
	return chains
}

// Writes counts the writes that were checked.
func (c *Checker) Writes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writes
}

// Watch wraps a connection to the checker's store, so that every write is checked before any other
// begins.
func (c *Checker) Watch(s store.Store) store.Store { return watched{s, c} }

type watched struct {
	store.Store
	checker *Checker
}

func (w watched) Create(ctx context.Context, key string, value *io.SectionReader) error {
	return w.checker.write(key, func() error { return w.Store.Create(ctx, key, value) })
}

func (w watched) Delete(ctx context.Context, key string) error {
	return w.checker.write(key, func() error { return w.Store.Delete(ctx, key) })
}

func (w watched) Swap(ctx context.Context, key string, old store.Version, data []byte) (version store.Version, err error) {
	err = w.checker.write(key, func() (err error) {
		version, err = w.Store.Swap(ctx, key, old, data)
		return err
	})
	return version, err
}

// write runs a write, and then checks everything that depends on the repository that key belongs
// to. It also catches a swap that takes effect late inside the store, because the next publisher
// must store a manifest before it swaps.
func (c *Checker) write(key string, do func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := do()
	c.writes++
	if repo, ok := manifest.RepoOf(key); ok {
		c.checkPointer(repo)
		c.checkNeeded(repo)
	} else if name, isName := strings.CutPrefix(key, keys.NamePrefix); isName {
		c.checkName(name)
	}
	return err
}
