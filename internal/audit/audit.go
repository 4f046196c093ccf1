// Package audit verifies what the store holds for a repository, past every cache.
package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/refkeeper/refkeeper/internal/blobs"
	"github.com/refkeeper/refkeeper/internal/cache"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/publish"
	"github.com/refkeeper/refkeeper/internal/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/units"
)

const (
	maxProblems = 100
	// maxTries is how often a check starts over because a sweep ran beside it.
	maxTries = 5
	// verifyAtOnce is how many values are collected before they are read.
	verifyAtOnce = 1024
)

// Report is the result of a check.
type Report struct {
	// Manifests and Values count what was read, and Bytes is the values' size.
	Manifests, Values int
	Bytes             int64
	// LFSObjects and LFSBytes are what CheckLFS read.
	LFSObjects int
	LFSBytes   int64
	// Problems name what is damaged. There are none if the repository is whole.
	Problems []string
}

// Check verifies every retained manifest and all that it names against its
// digest, that the manifests form a chain, and that the packs hold every object
// that the refs or the packs refer to. An error means that it could not tell.
func Check(ctx context.Context, s store.Store, disk *cache.Disk, repo manifest.RepoID, progress io.Writer) (report Report, err error) {
	for range maxTries {
		var overtaken bool
		err = disk.WithEmpty(func(empty *cache.Disk) (err error) {
			registry := publish.NewRegistry(s, blobs.New(s, empty), func(*snapshot.Snapshot) {})
			defer registry.Close()
			c := &checker{registry: registry, progress: progress}
			overtaken, err = c.run(ctx, registry.Repo(repo))
			report = c.report
			return err
		})
		if err != nil || !overtaken {
			return report, err
		}
	}
	return report, errors.New("sweeps keep changing the repository under the check: try again")
}

type checker struct {
	registry *publish.Registry
	progress io.Writer

	mu     sync.Mutex
	report Report
}

func (c *checker) run(ctx context.Context, r *publish.Repo) (overtaken bool, err error) {
	s, err := r.Latest(ctx)
	if err != nil || s.Seq == 0 {
		return false, c.note(err)
	}
	if err := errors.Join(c.history(ctx, s), c.pin(ctx, s)); err != nil || len(c.report.Problems) == 0 {
		return false, err
	}
	slices.Sort(c.report.Problems)
	now, err := r.Latest(ctx)
	return err == nil && now.Epoch != s.Epoch, c.note(err)
}

// note records damage, and returns any other error.
func (c *checker) note(err error) error {
	if !errors.Is(err, store.ErrCorrupt) && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, pack.ErrInvalid) {
		return err
	}
	c.problem("%v", err)
	return nil
}

func (c *checker) problem(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if text := fmt.Sprintf(format, args...); len(c.report.Problems) < maxProblems && !slices.Contains(c.report.Problems, text) {
		c.report.Problems = append(c.report.Problems, text)
	}
}

// history walks the retained manifests, newest first. Between two full repacks
// objects are only added, so it checks closure in the last manifest before each.
func (c *checker) history(ctx context.Context, latest *snapshot.Snapshot) error {
	var newer *snapshot.Snapshot
	var known, unread []manifest.Value
	for s, err := range latest.History(ctx, latest.Horizon) {
		if err != nil {
			return errors.Join(c.note(err), c.verify(ctx, unread))
		}
		c.report.Manifests++
		values := s.Values()
		unread = append(unread, slices.DeleteFunc(slices.Clone(values), func(v manifest.Value) bool { return slices.Contains(known, v) })...)
		if len(unread) >= verifyAtOnce {
			err, unread = c.verify(ctx, unread), nil
		}
		if err == nil && (newer == nil || newer.Prunes != s.Prunes) {
			err = c.note(c.closure(ctx, s))
		}
		if err != nil {
			return err
		}
		newer, known = s, values
	}
	return c.verify(ctx, unread)
}

func (c *checker) verify(ctx context.Context, values []manifest.Value) error {
	for _, v := range values {
		c.report.Values, c.report.Bytes = c.report.Values+1, c.report.Bytes+v.Size
	}
	fmt.Fprintf(c.progress, "Verifying: %s, %s\r", units.Count(c.report.Manifests, "manifest"), units.Count(c.report.Values, "value"))
	return blobs.Each(ctx, values, func(ctx context.Context, v manifest.Value) error {
		return c.note(c.registry.Blobs.Verify(ctx, v))
	})
}
