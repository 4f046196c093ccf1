// Package integrity verifies one repository as the store holds it, bypassing every cache. It checks the retained
// manifests, the values that they name, the links between objects, a fork's pin, and optionally the LFS objects.
// It only reports faults: package repair decides what to do about them.
package integrity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

const (
	maxFaults = 10_000
	// maxTries is how often a check starts over because a sweep ran at the same time.
	maxTries = 5
)

// Report is the result of a check.
type Report struct {
	// Manifests and Values count what was read, and Bytes is the values' size.
	Manifests, Values int
	Bytes             int64
	// LFSObjects and LFSBytes count the LFS objects that CheckAll read.
	LFSObjects int
	LFSBytes   int64
	// Faults are in order of Problem. There are none if the repository is undamaged.
	Faults []Fault
}

// Fault is one thing that is missing or damaged.
type Fault struct {
	Part Part
	// Key is empty if the fault is not in a single key.
	Key     string
	Problem string
	// Pack is the pack that a faulty Index or Derived value belongs to.
	Pack manifest.Pack
}

// Part is the role of a key in its repository, which decides how the key can be repaired.
type Part int

// The parts of a repository.
const (
	// Pointer is the repository's pointer, or the manifest that it names.
	Pointer Part = iota
	// Content is a pack, table or inheritance of the current state.
	Content
	// Index is a pack's index, which can be rebuilt from the pack.
	Index
	// Derived is a bitmap, order, graph or block table of the current state. No read needs it.
	Derived
	// History is needed only for the log, or to restore an earlier state.
	History
	// Origin is needed only to say what a fork's source must keep for it.
	Origin
	// Marker is an empty key: a pin, an LFS hold or purge, or the witness of one.
	Marker
	// LFSObject is an LFS object with the wrong bytes, and LFSMissing is one that is not stored.
	LFSObject
	LFSMissing
	// LFSLocks is a record of locks.
	LFSLocks
)

// Check verifies that every retained manifest and every value that it names matches its digest, that the manifests
// form a chain, and that the packs hold every object that the refs or the packs refer to. An error means that the
// check could not be completed.
func Check(ctx context.Context, s store.Store, disk *cache.Disk, repo manifest.RepoID, progress io.Writer) (Report, error) {
	return check(ctx, s, disk, repo, progress, false)
}

// CheckAll is Check, and also verifies the repository's LFS objects, holds and locks.
func CheckAll(ctx context.Context, s store.Store, disk *cache.Disk, repo manifest.RepoID, progress io.Writer) (Report, error) {
	return check(ctx, s, disk, repo, progress, true)
}

func check(ctx context.Context, objectStore store.Store, disk *cache.Disk, repo manifest.RepoID, progress io.Writer, withLFS bool) (report Report, err error) {
	for range maxTries {
		var overtaken bool
		err = disk.WithEmpty(func(empty *cache.Disk) (err error) {
			registry := publish.NewRegistry(objectStore, empty)
			defer registry.Close()
			c := &checker{registry: registry, progress: progress, faulty: map[string]bool{}}
			overtaken, err = c.run(ctx, registry.Repo(repo), withLFS)
			report = c.report
			return err
		})
		if err != nil || !overtaken {
			slices.SortFunc(report.Faults, func(a, b Fault) int { return cmp.Compare(a.Problem, b.Problem) })
			return report, err
		}
	}
	return report, errors.New("garbage collection keeps changing the repository during the check: try again")
}

type checker struct {
	registry *publish.Registry
	progress io.Writer

	mu     sync.Mutex
	report Report
	// faulty has each fault's key or, if it has none, its problem.
	faulty map[string]bool
}

// run checks the repository once. It sets overtaken if it found faults while a sweep ran or a pin was released.
// The faults may then be false, since either lets values be deleted.
func (c *checker) run(ctx context.Context, repo *publish.Repo, withLFS bool) (overtaken bool, err error) {
	pointer := Fault{Part: Pointer, Key: repo.ID.PointerKey()}
	snap, err := repo.Latest(ctx)
	if err != nil || snap.Seq == 0 {
		return false, c.recordIfDamage(pointer, err)
	}
	err = c.checkHistory(ctx, snap)
	if err == nil {
		err = c.checkOrigin(ctx, snap)
	}
	if err == nil && withLFS {
		err = c.checkLFS(ctx, snap)
	}
	if err != nil || len(c.report.Faults) == 0 {
		return false, err
	}
	now, err := repo.Latest(ctx)
	overtaken = err == nil && (now.Epoch != snap.Epoch || now.Origin != snap.Origin)
	return overtaken, c.recordIfDamage(pointer, err)
}

// recordIfDamage records the fault if err is about damage, and returns any other error.
func (c *checker) recordIfDamage(fault Fault, err error) error {
	if !damage.Is(err) && !errors.Is(err, pack.ErrInvalid) {
		return err
	}
	fault.Problem = err.Error()
	c.addFault(fault)
	return nil
}

func (c *checker) recordProblem(part Part, format string, args ...any) {
	c.addFault(Fault{Part: part, Problem: fmt.Sprintf(format, args...)})
}

// addFault keeps only the first fault of each key, which is about the newest state that needs the key.
func (c *checker) addFault(fault Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := cmp.Or(fault.Key, fault.Problem)
	if len(c.report.Faults) < maxFaults && !c.faulty[id] {
		c.faulty[id] = true
		c.report.Faults = append(c.report.Faults, fault)
	}
}
