package usage

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

const (
	// PollInterval is the time between a node's reads of the quotas, and the limit on each.
	PollInterval = 5 * time.Second
	// complainEvery is the time between a node's reports that it cannot read them.
	complainEvery = time.Minute
)

// Quota limits the total of OWNER or OWNER/NAME.
type Quota struct {
	// Name is in lower case.
	Name string
	Size int64
}

// sizes is the record of all quotas, by name.
type sizes map[string]int64

// Quotas keeps a copy of all quotas in memory, so that a push needs no store call to find that it has none.
type Quotas struct {
	registry *publish.Registry
	log      *slog.Logger
	known    atomic.Pointer[knownQuotas]

	// mu is held from a read or a write of the record until known has its result.
	mu sync.Mutex
	// complained is when poll last logged a failure. Only one poll runs at a time.
	complained time.Time
}

type knownQuotas struct {
	// sizes is nil until the record has been read, or found never to have existed.
	sizes   sizes
	version store.Version
	// outdated says that the last read failed. The sizes from before still apply.
	outdated bool
}

// Of returns the size of a quota as the node last read it.
func (q *Quotas) Of(name string) (size int64, ok bool) {
	size, ok = q.known.Load().sizes[name]
	return size, ok
}

// on returns the quotas that the given names have.
func (q *Quotas) on(names ...string) (quotas []Quota) {
	for _, name := range names {
		if size, ok := q.Of(name); ok {
			quotas = append(quotas, Quota{Name: name, Size: size})
		}
	}
	return quotas
}

// Refresh reads the quotas from the store. If it fails, those that the node read earlier still apply.
func (q *Quotas) Refresh(ctx context.Context) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	old := q.known.Load()
	next, err := q.read(ctx, old)
	if err == nil && len(next.sizes) > 0 && q.registry.Version() < manifest.Version2 {
		// The node that set the quota knows of an upgrade, and the quota needs the index.
		var format manifest.Version
		format, err = census.Format(ctx, q.registry.Store)
		q.registry.RaiseVersion(format)
	}
	if err != nil {
		q.known.Store(&knownQuotas{sizes: old.sizes, outdated: true})
		return fmt.Errorf("the quotas cannot be read: %w", damage.Advise(err, ""))
	}
	q.known.Store(next)
	return nil
}

// read takes one store call if nothing has changed.
func (q *Quotas) read(ctx context.Context, old *knownQuotas) (*knownQuotas, error) {
	value, err := q.registry.Store.Load(ctx, keys.Quotas, old.version)
	hadNone := !old.outdated && old.sizes != nil && len(old.sizes) == 0
	next := &knownQuotas{sizes: sizes{}, version: value.Version}
	var stored sizes
	switch {
	case errors.Is(err, store.ErrNotFound) && hadNone:
		return next, nil
	case errors.Is(err, store.ErrNotFound):
		stored, err = record.LoadWitnessed[sizes](ctx, q.registry.Store, keys.Quotas)
	case err != nil:
	case value.Version == old.version:
		return old, nil
	default:
		stored, err = record.Decode[sizes](keys.Quotas, value.Data)
	}
	maps.Copy(next.sizes, stored)
	return next, err
}

func (q *Quotas) watch(ctx context.Context) {
	for backoff.Sleep(ctx, PollInterval) == nil {
		q.poll(ctx)
	}
}

// poll is Refresh for a caller who has nobody but the log to tell of a failure.
func (q *Quotas) poll(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, PollInterval)
	defer cancel()
	err := q.Refresh(limited)
	if err == nil || ctx.Err() != nil || time.Since(q.complained) < complainEvery {
		return
	}
	q.complained = time.Now()
	switch {
	case q.known.Load().sizes == nil:
		q.log.Error("this node enforces no quota", "error", err)
	case errors.Is(err, store.ErrCorrupt):
		q.log.Error("this node enforces the quotas that it read last", "error", err)
	default:
		q.log.Warn("this node enforces the quotas that it read last", "error", err)
	}
}

// List reads the quotas, and returns up to limit of those whose names sort after the given one.
func (q *Quotas) List(ctx context.Context, after string, limit int) (page []Quota, more bool, _ error) {
	if err := q.Refresh(ctx); err != nil {
		return nil, false, err
	}
	known := q.known.Load().sizes
	for _, name := range slices.Sorted(maps.Keys(known)) {
		if name <= after {
			continue
		}
		if len(page) == limit {
			return page, true, nil
		}
		page = append(page, Quota{Name: name, Size: known[name]})
	}
	return page, false, nil
}

// Set stores a quota, which applies on this node at once. It reports whether the quota was different before.
func (q *Quotas) Set(ctx context.Context, quota Quota) (changed bool, _ error) {
	var full bool
	err := q.update(ctx, func(all sizes) bool {
		if size, ok := all[quota.Name]; ok && size == quota.Size {
			return false
		}
		all[quota.Name] = quota.Size
		encoded, _ := record.Encode(all) // A map of numbers always has an encoding.
		full = len(encoded) > store.MaxMutableSize
		changed = changed || !full
		return !full
	})
	if err == nil && full {
		return false, fault.New(fault.Conflict, "refused: the server has no room for more quotas: remove some, or set one on an owner in place of its repositories")
	}
	return changed, err
}

// Remove removes a quota, and returns it.
func (q *Quotas) Remove(ctx context.Context, name string) (removed Quota, _ error) {
	err := q.update(ctx, func(all sizes) bool {
		size, ok := all[name]
		if ok {
			removed = Quota{Name: name, Size: size}
			delete(all, name)
		}
		return ok
	})
	if err == nil && removed.Name == "" {
		err = fault.Errorf(fault.NotFound, "no such quota: %s has none", name)
	}
	return removed, err
}

func (q *Quotas) update(ctx context.Context, change func(sizes) bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	var next sizes
	var stored bool
	_, err := record.UpdateWitnessed(ctx, q.registry.Store, keys.Quotas, func(all *sizes) bool {
		next = sizes{}
		maps.Copy(next, *all)
		stored = change(next)
		*all = next
		return stored
	})
	if err == nil && stored {
		q.known.Store(&knownQuotas{sizes: next})
	}
	return damage.Advise(err, "")
}
