package local

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"math"

	"github.com/refkeeper/refkeeper/internal/lss"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Create implements store.Immutable. It does not wait for the log to be synced.
func (s *Store) Create(ctx context.Context, key string, value *io.SectionReader) error {
	if err := checkCall(ctx, key); err != nil {
		return err
	}
	logKey := ImmutablePrefix + key
	if err := s.locks.Lock(ctx, logKey); err != nil {
		return err
	}
	defer s.locks.Unlock(logKey)
	_, err := s.log.Size(logKey)
	if errors.Is(err, lss.ErrNotFound) {
		err = s.put(ctx, logKey, value)
	}
	return keyError(key, err)
}

// put writes to the log. If the disk is full, a small urgent write may use the reserved space.
func (s *Store) put(ctx context.Context, logKey string, value *io.SectionReader) error {
	err := s.log.Put(ctx, logKey, value)
	if !errors.Is(err, lss.ErrFull) || !store.IsUrgent(ctx) || value.Size() > store.MaxMutableSize {
		return err
	}
	data, readErr := io.ReadAll(io.NewSectionReader(value, 0, value.Size()))
	if readErr != nil {
		return err
	}
	return s.log.PutUrgent(ctx, logKey, data)
}

// Open implements store.Immutable.
func (s *Store) Open(ctx context.Context, key string, part store.Range) (io.ReadCloser, error) {
	return openValue(ctx, s.log, ImmutablePrefix, key, part)
}

// logReader reads the disk engine: an open store, or one that is being salvaged.
type logReader interface {
	Read(key string, offset, length int64) (io.ReadCloser, error)
	List(prefix, from string) iter.Seq[lss.Item]
}

func openValue(ctx context.Context, log logReader, space, key string, part store.Range) (io.ReadCloser, error) {
	if err := checkCall(ctx, key); err != nil {
		return nil, err
	}
	r, err := log.Read(space+key, part.Offset, cmp.Or(part.Length, math.MaxInt64))
	if err != nil {
		return nil, keyError(key, err)
	}
	return classifyingReader{r, key}, nil
}

// classifyingReader passes the errors of a stream through keyError.
type classifyingReader struct {
	io.ReadCloser
	key string
}

func (r classifyingReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, keyError(r.key, err)
}

// List implements store.Immutable.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[store.Entry, error] {
	return listSpace(ctx, s.log, ImmutablePrefix, prefix, "")
}

// ListPage implements store.Immutable.
func (s *Store) ListPage(ctx context.Context, prefix, after string, limit int) ([]store.Entry, error) {
	return store.TakePage(listSpace(ctx, s.log, ImmutablePrefix, prefix, after), limit)
}

// listSpace lists in order the keys of one key space that sort after the given text, until ctx ends. It leaves
// out the space's own prefix.
func listSpace(ctx context.Context, log logReader, space, prefix, after string) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for item := range log.List(space+prefix, space+after+"\x00") {
			if ctx.Err() != nil {
				break
			}
			if !yield(store.Entry{Key: item.Key[len(space):], Size: item.Size}, nil) {
				return
			}
		}
		if err := ctx.Err(); err != nil {
			yield(store.Entry{}, err)
		}
	}
}

// Delete implements store.Immutable. It does not wait for the log to be synced.
func (s *Store) Delete(ctx context.Context, key string) error {
	if err := checkCall(ctx, key); err != nil {
		return err
	}
	return keyError(key, s.log.Delete(ctx, ImmutablePrefix+key))
}
