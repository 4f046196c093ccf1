package auditlog

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

// A page ends early once it has made baseCalls store calls and callsPerEntry for each of its entries, or has read
// maxPageBytes.
const (
	baseCalls     = 32
	callsPerEntry = 3
	maxPageBytes  = 32 << 20
)

// A page reads firstBatchSize segments at once, and then twice as many each time, up to readBatchSize.
const (
	firstBatchSize = 4
	readBatchSize  = 32
)

// ErrBadCursor means that Query.After is not the Next of a page.
var ErrBadCursor = fault.New(fault.BadRequest, `"after" must be the "next" of an earlier page`)

// Query selects a page of the log. Each filter is optional, and ignores letter case.
type Query struct {
	// User selects what a user did, and what was done to them.
	User string
	// Repo is OWNER/NAME, in which "*" stands for any text. It also selects the events whose patterns overlap it.
	Repo  string
	Since manifest.Time
	// After is the Next of the previous page.
	After string
	Limit int
}

// Page is a list of entries, newest first.
type Page struct {
	Entries []Entry
	// Next is empty at the end of the log. A page that has it may still be short, or empty.
	Next string
	// Damaged has the keys of the segments that could not be read, and whose entries may be lacking.
	Damaged []string
}

func (p position) cursor() string { return strconv.FormatInt(int64(p.time), 10) + "-" + p.id }

func parseCursor(text string) (position, error) {
	if text == "" {
		return position{time: maxTime + 1}, nil
	}
	digits, id, ok := strings.Cut(text, "-")
	t, err := strconv.ParseInt(digits, 10, 64)
	if !ok || err != nil || manifest.Time(t) > maxTime+1 {
		return position{}, ErrBadCursor
	}
	return position{manifest.Time(t), id}, nil
}

// Read returns a page of the entries that are in the store, or that this node has queued.
func (l *Log) Read(ctx context.Context, query Query) (Page, error) {
	before, err := parseCursor(query.After)
	if err != nil {
		return Page{}, err
	}
	r := &pageReader{
		store: l.store, selector: newSelector(query.User, query.Repo), since: query.Since, before: before, limit: max(query.Limit, 1),
		lastKey: keyBefore(before.time + maxSpan), frontier: maxTime, batchSize: firstBatchSize,
	}
	r.collect(l.queue.all())
	for {
		if page, done := r.page(); done {
			return page, nil
		}
		if len(r.unread) == 0 {
			err = r.list(ctx)
		} else {
			err = r.readBatch(ctx)
		}
		if err != nil {
			return Page{}, err
		}
	}
}

// pageReader merges segments into one page. Segments overlap in time, so an entry can go on the page only once
// every segment that may have a newer one was read.
type pageReader struct {
	store store.Immutable
	selector
	// The page has entries from since, up to but not including before.
	since  manifest.Time
	before position
	limit  int

	// lastKey is where the listing continues. No segment beyond it has an entry newer than frontier.
	lastKey  string
	frontier manifest.Time
	// unread are the listed segments that may have entries for the page.
	unread    []segment
	batchSize int

	// found has the newest matching entries so far, and at most one more than the page takes.
	found   []Entry
	damaged []string

	calls, bytes int
}

// page returns the page, if it needs no more reading or can afford none.
func (r *pageReader) page() (page Page, done bool) {
	settled := r.settled()
	atEnd := r.newestUnread() < max(r.since, 0)
	rest := position{time: r.newestUnread() + 1}
	switch {
	case atEnd && len(r.found) <= r.limit:
		return Page{Entries: r.found, Damaged: r.damaged}, true
	case len(settled) >= r.limit:
		return Page{Entries: settled[:r.limit], Next: settled[r.limit-1].position().cursor(), Damaged: r.damaged}, true
	case (r.callsLeft() <= 0 || r.bytes >= maxPageBytes) && rest.compare(r.before) < 0: // The next page must start further on.
		return Page{Entries: settled, Next: rest.cursor(), Damaged: r.damaged}, true
	}
	return Page{}, false
}

// newestUnread returns the latest time that an entry which was not yet seen can have. It is negative if there is none.
func (r *pageReader) newestUnread() manifest.Time {
	if len(r.unread) > 0 {
		return r.unread[0].newest
	}
	return r.frontier
}

// settled returns the found entries that are newer than all unseen ones.
func (r *pageReader) settled() []Entry {
	end := slices.IndexFunc(r.found, func(e Entry) bool { return e.Time <= r.newestUnread() })
	if end < 0 {
		return r.found
	}
	return r.found[:end]
}

func (r *pageReader) callsLeft() int { return baseCalls + callsPerEntry*len(r.settled()) - r.calls }

func (r *pageReader) list(ctx context.Context) error {
	r.calls++
	listed, err := r.store.ListPage(ctx, keys.AuditSegmentPrefix, r.lastKey, store.MaxPage)
	if err != nil {
		return err
	}
	for _, entry := range listed {
		r.lastKey = entry.Key
		s, ok := parseKey(entry.Key)
		if !ok {
			continue
		}
		r.frontier = s.newest
		if s.newest >= r.since && s.oldest <= r.before.time && r.mayMatch(s.filter) {
			r.unread = append(r.unread, s)
		}
	}
	if len(listed) < store.MaxPage {
		r.frontier = -1
	}
	return nil
}

func (r *pageReader) readBatch(ctx context.Context) error {
	size := max(min(r.batchSize, len(r.unread), r.callsLeft()), 1)
	batch := r.unread[:size]
	r.unread = r.unread[size:]
	r.batchSize = min(2*r.batchSize, readBatchSize)
	r.calls += size

	damaged := make([]bool, size)
	read := make([][]Entry, size)
	err := parallel.Range(ctx, store.Parallel, size, func(ctx context.Context, i int) (err error) {
		read[i], err = batch[i].read(ctx, r.store)
		damaged[i] = errors.Is(err, store.ErrCorrupt)
		if damaged[i] {
			return nil
		}
		return err
	})
	for i, s := range batch {
		if damaged[i] {
			r.damaged = append(r.damaged, s.key)
		}
		r.bytes += sizeOf(read[i])
	}
	r.collect(slices.Concat(read...))
	return err
}

func (r *pageReader) collect(entries []Entry) {
	for _, entry := range entries {
		isEarlier := entry.Time < r.before.time || entry.position().compare(r.before) < 0
		if entry.Time >= r.since && isEarlier && r.matches(entry) {
			r.found = append(r.found, entry)
		}
	}
	r.found = sortNewestFirst(r.found)
	r.found = r.found[:min(len(r.found), r.limit+1)]
}
