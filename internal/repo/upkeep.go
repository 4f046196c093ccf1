package repo

import (
	"context"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/refkeeper/refkeeper/internal/audit"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/upkeep"
)

// Compact merges a repository's packs now or, if full, repacks them all.
func (h *Host) Compact(ctx context.Context, name Name, full bool, request upkeep.Request) (before, after *snapshot.Snapshot, err error) {
	r, before, err := h.open(ctx, name)
	switch {
	case err == nil && full:
		err = h.upkeep.Repack(ctx, r, request)
	case err == nil:
		err = h.upkeep.Compact(ctx, r, request)
	}
	if err != nil {
		return nil, nil, err
	}
	after, err = r.Latest(ctx)
	return before, after, err
}

// Sweep sweeps the repository of a name, live or deleted, and the deleted ones that
// had the name before. The horizon that it returns is the first's.
func (h *Host) Sweep(ctx context.Context, name Name, request upkeep.Sweep) (total upkeep.Swept, err error) {
	ids, err := h.bearers(ctx, name)
	if err != nil {
		return total, err
	}
	for i, id := range ids {
		swept, err := h.upkeep.Sweep(ctx, h.registry.Repo(id), request)
		if err != nil {
			return total, err
		}
		total.Keys, total.Bytes = total.Keys+swept.Keys, total.Bytes+swept.Bytes
		total.Pins, total.Emptied = total.Pins+swept.Pins, total.Emptied+swept.Emptied
		if i == 0 {
			total.Horizon = swept.Horizon
		}
	}
	return total, nil
}

// Check audits the repository of a name. One that is too damaged to be opened
// still gets a report.
func (h *Host) Check(ctx context.Context, name Name, progress io.Writer) (audit.Report, error) {
	if _, err := h.Open(ctx, name); err != nil && !errors.Is(err, store.ErrCorrupt) {
		return audit.Report{}, err
	}
	bound, err := h.binding(ctx, name)
	if errors.Is(err, store.ErrCorrupt) {
		return audit.Report{Problems: []string{err.Error()}}, nil
	}
	if err != nil {
		return audit.Report{}, err
	}
	report, err := audit.Check(ctx, h.registry.Store, h.registry.Blobs.Disk(), bound.ID, progress)
	if err != nil {
		return report, err
	}
	return audit.CheckLFS(ctx, h.registry.Store, h.registry.Blobs.Disk(), bound.ID, report, progress)
}

// IDs yields every repository once: live, deleted, or named and never created. It
// goes on after an error if it can.
func (h *Host) IDs(ctx context.Context) iter.Seq2[manifest.RepoID, error] {
	return func(yield func(manifest.RepoID, error) bool) {
		var keys []string // Listed first, so that no listing stays open for hours.
		for key, err := range h.registry.Store.Keys(ctx, "") {
			if err != nil {
				yield(manifest.RepoID{}, err)
				return
			}
			keys = append(keys, key)
		}
		seen := map[manifest.RepoID]bool{{}: true}
		for _, key := range keys {
			id, err := h.idIn(ctx, key)
			if (err != nil || !seen[id]) && !yield(id, err) {
				return
			}
			seen[id] = true
		}
	}
}

func (h *Host) idIn(ctx context.Context, key string) (manifest.RepoID, error) {
	if name, ok := strings.CutPrefix(key, NamePrefix); ok {
		bound, err := h.binding(ctx, Name{text: name})
		return bound.ID, err
	}
	id, _ := manifest.RepoOf(key)
	return id, nil
}
