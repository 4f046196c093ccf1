package integrity

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// verifyBatchSize is how many values are collected before they are read.
const verifyBatchSize = 1024

// neededValue is a value, with the fault to record if it is damaged.
type neededValue struct {
	manifest.Value
	fault Fault
}

// checkHistory checks the retained manifests, newest first. Objects are only added between two full repacks, so it
// checks closure only in the newest manifest and in the last one before each repack.
func (c *checker) checkHistory(ctx context.Context, latest *snapshot.Snapshot) error {
	var newer *snapshot.Snapshot
	var known []manifest.Value
	var unread []neededValue
	for snap, err := range latest.History(ctx, latest.Horizon) {
		if err != nil {
			fault := Fault{Part: History}
			if unreadable, ok := errors.AsType[*snapshot.Unreadable](err); ok {
				fault.Key = unreadable.Link.Key(latest.Repo)
			}
			if err := c.recordIfDamage(fault, err); err != nil {
				return err
			}
			continue
		}
		part := History
		if snap == latest {
			part = Content
		}
		c.report.Manifests++
		unread = append(unread, neededBy(snap.Manifest, part, known)...)
		checksClosure := newer == nil || newer.Prunes != snap.Prunes
		if checksClosure || len(unread) >= verifyBatchSize {
			if err := c.verifyValues(ctx, unread); err != nil {
				return err
			}
			unread = nil
		}
		if checksClosure && c.isReadable(snap) {
			if err := c.recordIfDamage(Fault{Part: part}, c.checkState(ctx, snap, part)); err != nil {
				return err
			}
		}
		newer = snap
		known = snap.Values()
	}
	return c.verifyValues(ctx, unread)
}

// neededBy lists a manifest's values, except those in known, which are already listed. Only the current state
// needs its derived values, since reads work without them and no repair can change an old manifest.
func neededBy(state *manifest.Manifest, part Part, known []manifest.Value) (values []neededValue) {
	for _, value := range state.Values() {
		if slices.Contains(known, value) || value.IsDerived() && part != Content {
			continue
		}
		fault := Fault{Part: part, Key: value.Key()}
		switch {
		case value.Kind == manifest.KindIndex:
			fault.Part = Index
		case value.IsDerived():
			fault.Part = Derived
		case value.Kind == manifest.KindJournal:
			fault.Part = max(part, History)
		}
		isOwner := func(p manifest.Pack) bool { return p.Index == value.Blob || slices.Contains(p.Derived(), value) }
		if i := slices.IndexFunc(state.Packs, isOwner); i >= 0 {
			fault.Pack = state.Packs[i]
		}
		values = append(values, neededValue{value, fault})
	}
	return values
}

func (c *checker) verifyValues(ctx context.Context, values []neededValue) error {
	for _, value := range values {
		c.report.Values++
		c.report.Bytes += value.Size
	}
	fmt.Fprintf(c.progress, "Verifying: %s, %s\r", units.Count(c.report.Manifests, "manifest"), units.Count(c.report.Values, "value"))
	return parallel.Each(ctx, store.Parallel, values, func(ctx context.Context, value neededValue) error {
		return c.recordIfDamage(value.fault, c.registry.Blobs.Verify(ctx, value.Value))
	})
}

// isReadable reports whether the refs and objects of a state can be read. Its values must have been verified.
func (c *checker) isReadable(s *snapshot.Snapshot) bool {
	return !slices.ContainsFunc(s.Values(), func(v manifest.Value) bool {
		return c.faulty[v.Key()] && (v.Kind == manifest.KindPack || v.Kind == manifest.KindIndex || v.Kind == manifest.KindTable)
	})
}
