// Package backup copies one store into another while the first is in use.
//
// A copy only reads its source, and deletes none of its destination's data. The order of
// its steps keeps the destination consistent at every moment:
//
//  1. Compare the mutable keys of both stores, first the records and then the pointers.
//     Refuse the copy unless the source once had each value that it would replace.
//  2. For each repository, copy and verify its LFS objects and the values that its pointer
//     needs, and then swap in the pointer. If a sweep deleted one of those values meanwhile,
//     start again from a newer pointer. A renamed repository's new name goes before its pointer.
//  3. Copy all other immutable keys, then the records as they were read in step 1, and
//     then their witnesses.
//
// So an interrupted copy needs no journal: the next run sees what is missing.
//
// A copier runs these steps. An attempt is one try at step 2 for one repository, a
// valueCopier moves the immutable values, and receipts show which of the destination's
// mutable values an earlier copy wrote.
//
// In this package, "source" always means the store that is copied. The repository that a fork was made from is
// called its origin. docs/understand/concepts.md defines the other terms, such as pin, sweep and witness.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

// The reasons to refuse a copy. Nothing in the destination is overwritten first.
var (
	ErrNoStore    = errors.New("the location holds no Refkeeper store")
	ErrSameStore  = errors.New("the source and the destination are the same store")
	ErrOwnHistory = errors.New("the destination has history that the source lacks")
)

// Options say how to copy.
type Options struct {
	// Scratch buffers large values while they are copied.
	Scratch *cache.Disk
	// Progress gets lines that end in a carriage return.
	Progress io.Writer
	// CheckAll also reads and verifies what earlier runs copied.
	CheckAll bool
	// SourceLags says that the source is a bucket behind the ledger tier, where a new repository's manifests arrive
	// first, then its pointer, and then its name, perhaps much later.
	SourceLags bool
	// CarryDamage is for a destination that will replace the source. A repository that cannot be copied still gets
	// its name, its pins and its pointer's witness there. So it reads as damaged, no push can start it afresh, and
	// "repo repair --all" finds it.
	CarryDamage bool
}

// Summary is what a copy did.
type Summary struct {
	// Repositories counts deleted ones too. Each was Updated, was up to date, or has a Problem.
	Repositories int `json:"repositories"`
	Updated      int `json:"updated"`
	// Values and Bytes count the immutable keys written, and Records the mutable ones, including pointers.
	Values  int64 `json:"values"`
	Bytes   int64 `json:"bytes"`
	Records int64 `json:"records"`
	// Kept are the settings that the destination wrote itself, and that the copy left unchanged.
	Kept     []string  `json:"kept"`
	Problems []Problem `json:"problems"`
}

// Problem is a repository, or a key outside any repository, that could not be copied. It is unchanged in the destination.
type Problem struct {
	Name  string `json:"name"`
	Error string `json:"error"`
}

// copier is the state of one copy.
type copier struct {
	Options
	src, dst store.Store

	// records are the mutable keys other than pointers, in order.
	records []*mutableKey
	repos   map[manifest.RepoID]*repository
	// srcKeys and dstKeys are the listings of mutable keys, made before any of those was read.
	srcKeys, dstKeys census.Listing
	receipts         *receipts
	values           *valueCopier
	stats            stats

	// dstFormat is the least format that the destination is known to have. formatMu guards it while
	// repositories are copied.
	formatMu  sync.Mutex
	dstFormat manifest.Version
}

// Copy brings dst up to date with src. Damage does not fail the copy, and is listed in the summary's Problems.
func Copy(ctx context.Context, src, dst store.Store, options Options) (Summary, error) {
	job := &copier{Options: options, src: src, dst: dst, repos: map[manifest.RepoID]*repository{}}
	job.values = &valueCopier{
		src: src, dst: dst, scratch: options.Scratch, stats: &job.stats, inventory: map[fingerprint]storedValue{},
		small: semaphore.NewWeighted(maxRequests), large: semaphore.NewWeighted(maxLarge),
	}
	stop := job.stats.startProgress(options.Progress)
	defer stop()
	for _, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"Comparing", job.compareStores},
		{"Comparing", job.begin},
		{"Copying repositories", job.copyRepositories},
		{"Copying other keys", job.copyRemainingValues},
		{"Copying other keys", job.followUpgrade},
		{"Copying names", job.copyRecords},
		{"Finishing", job.copyWitnesses},
		{"Finishing", job.finish},
	} {
		job.stats.printProgress(step.title)
		if err := step.run(ctx); err != nil {
			return Summary{}, err
		}
	}
	return job.summary(), nil
}

// CheckSource fails unless source is a store that this version can copy. Copy checks
// this too, but its caller can ask before it creates the destination.
func CheckSource(ctx context.Context, source store.Mutable) error {
	format, err := census.Format(ctx, source)
	switch {
	case err == nil && format == 0:
		return ErrNoStore
	case errors.Is(err, store.ErrCorrupt):
		return nil // The copy reports the damage, and saves the rest.
	}
	return err
}

// begin makes the first writes to the destination.
func (c *copier) begin(ctx context.Context) error {
	if err := c.receipts.checkDistinct(ctx); err != nil {
		return err
	}
	if err := c.receipts.setFinished(ctx, false); err != nil {
		return err
	}
	if err := c.copyFormat(ctx); err != nil {
		return err
	}
	if err := catalogue.MarkIncomplete(ctx, c.dst); err != nil { // A copy stores pointers without their entries.
		return inDestination(err)
	}
	return c.values.listDestination(ctx)
}

func (c *copier) finish(ctx context.Context) error {
	if err := catalogue.MarkIncomplete(ctx, c.dst); err != nil { // A node may have rebuilt it meanwhile.
		return inDestination(err)
	}
	current := c.records
	for _, r := range c.repos {
		current = append(current, r.pointer)
	}
	return c.receipts.finish(ctx, current)
}

// isDamage reports whether err is about particular data, and not about a whole store.
func isDamage(err error) bool {
	return errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrNotFound) ||
		errors.Is(err, codec.ErrNewer) || errors.Is(err, pack.ErrInvalid)
}

func inSource(err error) error      { return within("source", err) }
func inDestination(err error) error { return within("destination", err) }

func within(side string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("in the %s: %w", side, err)
}
