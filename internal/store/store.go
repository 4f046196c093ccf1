// Package store defines the interface of the key-value store that holds every repository. Packages
// local, s3 and remote implement it, metered wraps it with metrics, and record and damage build on it.
//
// A store has two separate key spaces. Immutable keys hold bulk data and are
// written once. Mutable keys hold a few small records and change only by
// compare-and-swap. Package storetest checks an implementation against the
// contracts stated here.
package store

import (
	"context"
	"io"
	"iter"
	"time"
)

// Store is safe for concurrent use. Its errors belong to the classes in
// errors.go, or wrap the context's error when nothing was written.
type Store interface {
	Immutable
	Mutable

	// Flush returns once every write that finished before the call is durable. A store with a log in
	// front of a bucket (package tier) waits until the bucket has the write.
	Flush(ctx context.Context) error

	// Scrub returns once the disks that the store itself manages hold no byte of a
	// value that was deleted before the call.
	Scrub(ctx context.Context) error

	// Now reads the clock of the machine or service that keeps the data, to within a few seconds. With
	// a bucket, callers use it to check this machine's clock.
	Now(ctx context.Context) (time.Time, error)

	io.Closer
}

// Immutable is the key space of values that never change. A key determines its
// value, so every operation here may be repeated.
type Immutable interface {
	// Create stores the whole of value under key, or nothing. If the key exists,
	// Create succeeds and leaves it as it is.
	//
	// The value is readable when Create returns, and durable no later than the next Swap or Flush that
	// succeeds. So a store can make several Creates and the Swap that refers to them durable with one
	// sync.
	Create(ctx context.Context, key string, value *io.SectionReader) error

	// Open streams the part of a value that lies within the range.
	Open(ctx context.Context, key string, part Range) (io.ReadCloser, error)

	// List yields every key that begins with prefix, in no particular order.
	// It ends at the first error.
	List(ctx context.Context, prefix string) iter.Seq2[Entry, error]

	// ListPage returns, in byte order, the first keys that begin with prefix and sort after the given text.
	// limit is from 1 to MaxPage, and a page with fewer keys is the last.
	//
	// Callers must make sure that, below prefix, no part of a key begins with a sibling part, as "ab" does
	// with "a". MinIO may otherwise end a listing early. It also refuses "." or ".." as a part of after.
	ListPage(ctx context.Context, prefix, after string, limit int) ([]Entry, error)

	// Delete removes a key. A missing key is no error.
	Delete(ctx context.Context, key string) error
}

// Mutable is the key space of small values that are swapped. Its operations are
// linearizable and show only durable values.
//
// A mutable key is never deleted. A caller never writes the same value to a key twice, because a
// version may be just a hash of the value.
type Mutable interface {
	// Load returns a key's value. If the key's version is still the known one, Load returns that version
	// and may leave Data nil. With ErrCorrupt it still returns a version, from which Swap replaces the
	// damaged value.
	Load(ctx context.Context, key string, known Version) (Value, error)

	// Swap replaces the value if the key is at version old, and fails with ErrConflict if it is not.
	// After ErrUnknown the swap may have taken effect, or may still do so. After any other error it
	// has had no effect.
	Swap(ctx context.Context, key string, old Version, data []byte) (Version, error)

	// Keys yields every mutable key that begins with prefix, in no particular order. It ends at the first
	// error. It may also yield a key that Load does not find, because a store may keep a placeholder for
	// a key that has no value yet.
	Keys(ctx context.Context, prefix string) iter.Seq2[string, error]

	// KeysPage is ListPage for the keys that Keys yields.
	KeysPage(ctx context.Context, prefix, after string, limit int) ([]string, error)
}

// MaxMutableSize is the largest value that Swap accepts.
const MaxMutableSize = 256 << 10

// Parallel is how many requests one operation has in flight to a store.
const Parallel = 64

// Version identifies one value of a mutable key. It is opaque.
type Version string

// Absent is the version of a mutable key that has never been written.
const Absent Version = ""

// Value is what a mutable key holds.
type Value struct {
	Data    []byte
	Version Version
}

// Entry describes an immutable key.
type Entry struct {
	Key  string
	Size int64
}

// Range selects Length bytes from Offset on. A Length of zero means all the
// rest, so the zero Range is the whole value.
type Range struct {
	Offset, Length int64
}
