// Package tag is the form in which the bucket holds the mutable keys that belong
// to a log. A line of JSON goes before the value:
//
//	refkeeper-tier {"format":1,"generation":2,"ledger":7,"entry":153}
//	VALUE
//
// A value that is too large to share an object with that line is kept under
// cluster/spilled/, and the line names it.
package tag

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/internal/ledger"
	"github.com/refkeeper/refkeeper/internal/ledger/protocol"
	"github.com/refkeeper/refkeeper/internal/member"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	magic       = "refkeeper-tier "
	format      = 1
	maxLineSize = 512
	spillPrefix = member.Prefix + "spilled/"
)

// Generation counts the times that the tier was turned on. Each has its own log.
type Generation uint64

// Tag says which log a key belongs to. The zero Tag is none.
type Tag struct {
	Generation Generation
	// At is where the value was logged, or zero if it is older than the tag.
	At ledger.Position
}

// Stored is a mutable key as the bucket has it.
type Stored struct {
	Tag
	// Exists is false for a key that was never written, and for a placeholder.
	Exists bool
	Data   []byte
	// Version is the bucket's own.
	Version store.Version

	spilled string
}

type line struct {
	Format      int              `json:"format"`
	Generation  Generation       `json:"generation"`
	Ledger      uint64           `json:"ledger"`
	Entry       protocol.EntryID `json:"entry"`
	Placeholder bool             `json:"placeholder,omitempty"`
	Spilled     string           `json:"spilled,omitempty"`
}

// CheckValue refuses what no store takes, and what would pass for a tag.
func CheckValue(data []byte) error {
	switch {
	case len(data) > store.MaxMutableSize:
		return fmt.Errorf("%w: value of %d bytes is over the limit of %d", store.ErrInvalid, len(data), store.MaxMutableSize)
	case bytes.HasPrefix(data, []byte(magic)):
		return fmt.Errorf("%w: a value may not begin with %q", store.ErrInvalid, magic)
	}
	return nil
}

// Load reads a key, tagged or not. A missing one is no error. If the key is still
// at version known, which must be that of a value, only Exists and Version are sure to be set.
func Load(ctx context.Context, bucket store.Store, key string, known store.Version) (Stored, error) {
	for gone := store.Absent; ; {
		value, err := bucket.Load(ctx, key, known)
		if errors.Is(err, store.ErrNotFound) {
			return Stored{}, nil
		}
		if err != nil {
			return Stored{}, err
		}
		s, err := parse(key, value)
		if err != nil || s.spilled == "" {
			return s, err
		}
		if s.Data, err = readSpilled(ctx, bucket, s.spilled); !errors.Is(err, store.ErrNotFound) {
			return s, err
		}
		if s.Version == gone {
			return Stored{}, fmt.Errorf("%w: the value of %s is missing from %s", store.ErrCorrupt, key, spillPrefix+s.spilled)
		}
		gone = s.Version // Its successor deletes it.
	}
}

func parse(key string, value store.Value) (Stored, error) {
	rest, tagged := bytes.CutPrefix(value.Data, []byte(magic))
	if !tagged {
		return Stored{Exists: true, Data: value.Data, Version: value.Version}, nil
	}
	text, data, whole := bytes.Cut(rest, []byte("\n"))
	var l line
	switch err := json.Unmarshal(text, &l); {
	case l.Format > format:
		return Stored{}, fmt.Errorf("%s has tag format %d, newer than the supported format %d: upgrade Refkeeper", key, l.Format, format)
	case err != nil || !whole || l.Format != format || l.Generation == 0:
		return Stored{}, fmt.Errorf("%w: the tag of %s cannot be parsed", store.ErrCorrupt, key)
	}
	return Stored{Tag{l.Generation, ledger.Position{Ledger: l.Ledger, Entry: l.Entry}}, !l.Placeholder, data, value.Version, l.Spilled}, nil
}

func readSpilled(ctx context.Context, bucket store.Immutable, name string) ([]byte, error) {
	r, err := bucket.Open(ctx, spillPrefix+name, store.Range{})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, store.MaxMutableSize))
}

// Swap puts next's Tag, Exists and Data in the place of old, and returns what is
// then stored. Only a value that exists can do without a tag.
func Swap(ctx context.Context, bucket store.Store, key string, old, next Stored) (_ Stored, err error) {
	encoded := next.Data
	if next.spilled = ""; next.Generation != 0 {
		if len(next.Data) > store.MaxMutableSize-maxLineSize {
			encoded, next.spilled = nil, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %v %s", key, next.Tag, next.Data)))
			if err := bucket.Create(ctx, spillPrefix+next.spilled, store.Bytes(next.Data)); err != nil {
				return Stored{}, err
			}
		}
		text, _ := json.Marshal(line{format, next.Generation, next.At.Ledger, next.At.Entry, !next.Exists, next.spilled}) // No field can fail.
		encoded = fmt.Appendf(nil, "%s%s\n%s", magic, text, encoded)
	}
	if next.Version, err = bucket.Swap(ctx, key, old.Version, encoded); err != nil {
		return Stored{}, err
	}
	if old.spilled != "" && old.spilled != next.spilled {
		_ = bucket.Delete(ctx, spillPrefix+old.spilled) // What stays is only garbage.
	}
	return next, nil
}
