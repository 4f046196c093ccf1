package blobs

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"strings"
	"sync"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

// request is a read that reached the bucket.
type request struct {
	kind manifest.Kind
	store.Range
	size int64
}

// bucket is a store that records its reads, and lets a test delay or fail them. It cannot list or
// delete.
type bucket struct {
	store.Immutable

	mu       sync.Mutex
	values   map[string][]byte
	requests []request
	before   func(context.Context, request) error
}

// clone returns a bucket with the same values, and no requests so far.
func (b *bucket) clone() *bucket { return &bucket{values: maps.Clone(b.values)} }

func (b *bucket) Create(_ context.Context, key string, value *io.SectionReader) error {
	content := make([]byte, value.Size())
	_, err := value.ReadAt(content, 0)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.values[key] = content
	return err
}

func (b *bucket) Open(ctx context.Context, key string, part store.Range) (io.ReadCloser, error) {
	b.mu.Lock()
	content, exists := b.values[key]
	content = content[min(int(part.Offset), len(content)):]
	if part.Length > 0 {
		content = content[:min(int(part.Length), len(content))]
	}
	r := request{manifest.Kind(strings.Split(key, "/")[2] + "/"), part, int64(len(content))}
	b.requests = append(b.requests, r)
	before := b.before
	b.mu.Unlock()
	if !exists {
		return nil, fmt.Errorf("%s: %w", key, store.ErrNotFound)
	}
	if before != nil {
		if err := before(ctx, r); err != nil {
			return nil, err
		}
	}
	return io.NopCloser(bytes.NewReader(content)), nil
}

func (b *bucket) intercept(before func(context.Context, request) error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.before = before
}

// hold delays the requests that match until release is called.
func (b *bucket) hold(match func(request) bool) (release func()) {
	released := make(chan struct{})
	b.intercept(func(ctx context.Context, r request) error {
		if !match(r) {
			return nil
		}
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return func() { close(released) }
}

func every(request) bool { return true }

// traffic counts the requests for one kind of value or, if that is empty, for any.
func (b *bucket) traffic(kind manifest.Kind) (requests int, size int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range b.requests {
		if kind == "" || r.kind == kind {
			requests++
			size += r.size
		}
	}
	return requests, size
}
