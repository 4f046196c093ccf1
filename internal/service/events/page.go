package events

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

const (
	// maxScanned bounds the manifests that one page looks at.
	maxScanned = 256
	// maxUpdates is the most ref updates that one event shows.
	maxUpdates = 1000
	// maxPageSize is the approximate size in bytes at which a page ends.
	maxPageSize = 2 << 20
)

// Page is the events of whole manifests, oldest first. It is shared, and must not be changed.
type Page struct {
	Events []Event
	// Next also moves past the manifests that upkeep wrote, so it may advance in a page without events.
	Next Cursor
	// More says that there were manifests after Next.
	More bool

	bytes int64
}

type pageKey struct {
	latest manifest.Link
	after  Cursor
	limit  int
}

// Read returns the events of latest that follow a cursor. A page may exceed limit in order to finish a
// manifest. Readers with the same cursor share their reads.
func (f *Feed) Read(ctx context.Context, latest *snapshot.Snapshot, after Cursor, limit int) (Page, error) {
	if err := after.checkRetained(latest); err != nil {
		return Page{}, err
	}
	if after.Seq == latest.Seq {
		return Page{Next: After(latest.Link)}, after.checkDigest(After(latest.Link))
	}
	page, err := f.pages.Load(ctx, pageKey{latest.Link, after, limit}, func() (Page, error) { return readUpToDamage(ctx, latest, after, limit) })
	if damage.Is(err) {
		err = f.classifyLoss(ctx, latest, after, err)
	}
	return page, err
}

// classifyLoss decides whether a read failed because a sweep deleted the manifests meanwhile, or because of damage.
func (f *Feed) classifyLoss(ctx context.Context, seen *snapshot.Snapshot, after Cursor, loss error) error {
	now, err := f.registry.Repo(seen.Repo).Latest(ctx)
	if err != nil {
		return err
	}
	if err := after.checkRetained(now); err != nil {
		return err
	}
	last, err := cursorAtOrFirstDamaged(ctx, seen, after.Seq+1)
	if err != nil {
		return err
	}
	if !errors.Is(loss, store.ErrCorrupt) {
		loss = fmt.Errorf("%w: %w", store.ErrCorrupt, loss)
	}
	return &unreadableError{last, loss}
}

// readUpToDamage shortens the page until it can be read. So it fails only if the first change after
// the cursor is unreadable.
func readUpToDamage(ctx context.Context, latest *snapshot.Snapshot, after Cursor, limit int) (Page, error) {
	for {
		page, err := readPage(ctx, latest, after, limit)
		if !damage.Is(err) || limit <= 1 {
			return page, err
		}
		limit = min(limit, maxScanned) / 2
	}
}

func readPage(ctx context.Context, latest *snapshot.Snapshot, after Cursor, limit int) (page Page, err error) {
	lastSeq := min(latest.Seq, after.Seq+uint64(min(limit, maxScanned)))
	last, err := latest.At(ctx, lastSeq)
	if err != nil {
		return Page{}, err
	}
	var chain []*snapshot.Snapshot
	for s, err := range last.History(ctx, after.Seq+1) {
		if err != nil {
			return Page{}, err
		}
		chain = append(chain, s)
	}
	slices.Reverse(chain)
	if first := chain[0]; first.Seq > 1 {
		page.Next = After(first.Ancestors[0])
	}
	if err := after.checkDigest(page.Next); err != nil {
		return Page{}, err
	}
	for _, s := range chain {
		if err := page.add(ctx, s); err != nil {
			return Page{}, err
		}
		if len(page.Events) >= limit || page.bytes >= maxPageSize {
			break
		}
	}
	page.More = page.Next.Seq < latest.Seq
	return page, nil
}

func (p *Page) add(ctx context.Context, s *snapshot.Snapshot) error {
	transactions, err := s.Log(ctx)
	for i, tx := range transactions {
		if len(tx.Updates) == 0 && tx.Actor == (manifest.Actor{}) {
			continue // The server's own upkeep is not an event.
		}
		total := len(tx.Updates)
		tx.Updates = slices.Clone(tx.Updates[:min(total, maxUpdates)]) // The copy lets the rest be freed.
		p.Events = append(p.Events, Event{
			ID:       eventID(After(s.Link), strconv.Itoa(i)),
			LogEntry: repo.LogEntry{Seq: s.Seq, Time: s.Time, Transaction: tx, Omitted: total - len(tx.Updates)},
			Repo:     s.Repo, Name: s.Name, Before: p.Next, After: After(s.Link), Index: i,
		})
		p.bytes += sizeOf(tx)
	}
	p.Next = After(s.Link)
	return err
}

// These estimate the memory of a page or an event, and of a ref update, without their text.
const (
	overhead   = 512
	updateSize = 128
)

func (p Page) size() int64 { return p.bytes + overhead }

func sizeOf(tx manifest.Transaction) int64 {
	size := overhead + len(tx.Check.URL) + len(tx.Check.Description) + len(tx.Review.Target) + len(tx.Review.Note)
	for _, u := range tx.Updates {
		size += updateSize + len(u.Ref)
	}
	for _, option := range tx.Options {
		size += len(option)
	}
	return int64(size)
}
