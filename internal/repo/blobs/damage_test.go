package blobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

func (r *rig) expectDamage(kind manifest.Kind, err error) {
	r.t.Helper()
	if !damage.Is(err) || !strings.Contains(err.Error(), r.keyOf(kind)) {
		r.t.Errorf("want damage to %s, got: %v", r.keyOf(kind), err)
	}
}

func TestAFlippedByteInTheBucketIsNeverReturned(t *testing.T) {
	for name, s := range map[string]sample{"large": largeSample(), "small": smallSample()} {
		for _, kind := range kinds {
			t.Run(name+" "+strings.TrimSuffix(string(kind), "/"), func(t *testing.T) {
				r := cold(t, s, manifest.Version2)
				if r.value(format, r.listed, kind).key.Derived {
					kind = index // A small pack stores no order table.
				}
				r.alter(kind, flipEveryBlock)
				if kind == index || kind == order {
					r.read(kind)
					r.read(order)
					return
				}
				source := r.source(kind)
				for block := range source.value.blocks() {
					r.expectDamage(kind, r.try(source, block))
				}
			})
		}
	}
}

func TestADamagedValueWithoutATableIsNotReadAtAll(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version1)
	r.alter(data, func(content []byte) []byte { return append(content[:len(content)-1], ^content[len(content)-1]) })
	r.expectDamage(data, r.try(r.source(data), 0))
	_, err := r.OpenWhole(t.Context(), format, r.listed)
	r.expectDamage(data, err)
}

func TestADamagedBlockLeavesItsNeighboursReadable(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version2)
	r.alter(data, func(content []byte) []byte {
		content[5*blockSize] ^= 1
		return content[:20*blockSize+1]
	})
	source := r.source(data)
	source.Prefetch(t.Context(), span(0, 30))
	for block := range int64(30) {
		err := r.try(source, block)
		if block == 5 || block >= 20 {
			r.expectDamage(data, err)
		} else {
			r.must(err)
		}
	}
}

func TestMissingValues(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version2)
	r.lose(index)
	r.lose(order)
	r.lose(graph)
	r.read(order)
	r.read(index)
	r.expectDamage(graph, r.try(r.source(graph), 0))

	r = r.peer(roomy)
	r.IndexPack = nil
	r.expectDamage(index, r.try(r.source(order), 0))

	r = r.peer(roomy)
	r.lose(data)
	r.expectDamage(data, r.try(r.source(data), 0))
	r.expectDamage(data, r.try(r.source(index), 0))
}

func TestWithoutASoundTableAValueIsDownloadedWholeOnce(t *testing.T) {
	for name, change := range map[string]func([]byte) []byte{
		"a damaged head": func(table []byte) []byte { table[10] ^= 1; return table },
		"a damaged page": func(table []byte) []byte { table[len(table)-1] ^= 1; return table },
		"a newer format": func(table []byte) []byte { table[4]++; return table },
		"cut short":      func(table []byte) []byte { return table[:len(table)/2] },
		"missing":        nil,
	} {
		t.Run(name, func(t *testing.T) {
			r := cold(t, largeSample(), manifest.Version2)
			if change == nil {
				r.lose(manifest.KindBlocks)
			} else {
				r.alter(manifest.KindBlocks, change)
			}
			r.read(data, 7, 30)
			r.read(data)
			r.expectRequests(data, 2) // The first block was requested together with the table.
		})
	}
}

func TestAFlippedByteInTheCacheIsNeverReturned(t *testing.T) {
	readAll := func(r *rig) {
		for _, kind := range kinds {
			if kind != graph || !r.listed.Graph.IsZero() {
				r.read(kind)
			}
		}
	}
	eachVersion(t, func(t *testing.T, version manifest.Version) {
		uploader := upload(t, largeSample(), version, roomy)
		for _, r := range []*rig{uploader, uploader.peer(roomy)} { // The first has whole files in either format.
			readAll(r)
			r.damageDisk()
			r.emptyMemory()
			readAll(r)

			r.damageDisk()
			r.restart()
			readAll(r)
		}
	})
}

func TestAWholePackIsVerifiedAtEachRead(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version2)
	ctx, cancel := context.WithCancel(t.Context())
	opened, err := r.OpenWhole(ctx, format, r.listed)
	r.must(err)
	defer opened.Close()
	cancel()
	r.damageDisk()
	results := make(chan error)
	for range 4 {
		go func() {
			got, err := io.ReadAll(io.NewSectionReader(opened.Data, 0, opened.Size))
			if err == nil && !bytes.Equal(got, r.values[data]) {
				err = errors.New("wrong bytes were returned")
			}
			results <- err
		}()
	}
	for range 4 {
		r.must(<-results)
	}
	r.expectRequests(data, 2)
	if !bytes.Equal(opened.Index.Bytes(), r.values[index]) {
		t.Error("the index is wrong")
	}
}

func TestABrokenDiskFailsNoRead(t *testing.T) {
	eachVersion(t, func(t *testing.T, version manifest.Version) {
		t.Setenv("TMPDIR", t.TempDir())
		r := cold(t, largeSample(), version)
		for _, name := range []string{"files", "scratch"} {
			r.must(os.WriteFile(filepath.Join(r.dir, "refkeeper-0", name), nil, 0o600))
		}
		r.read(data)
		r.read(order)
	})
}

// brokenBodies is a store whose connections break after one byte.
type brokenBodies struct {
	store.Immutable
	err error
}

func (b brokenBodies) Open(context.Context, string, store.Range) (io.ReadCloser, error) {
	return io.NopCloser(io.MultiReader(strings.NewReader("x"), iotest.ErrReader(b.err))), nil
}

func TestAnUnavailableStoreIsNotDamage(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version2)
	for _, refused := range append([]manifest.Kind{manifest.KindBlocks}, kinds...) {
		r = r.peer(roomy)
		r.bucket.intercept(func(_ context.Context, asked request) error {
			if asked.kind == refused {
				return store.ErrUnavailable
			}
			return nil
		})
		kind := refused
		if refused == manifest.KindBlocks {
			kind = data
		}
		source := r.source(kind)
		if err := r.try(source, 3); !errors.Is(err, store.ErrUnavailable) || damage.Is(err) {
			t.Errorf("without %s: %v", refused, err)
		}
		r.settle()
		// A reader asks again if its prefetch has failed before it began to wait. It never asks for more.
		failed, _ := r.bucket.traffic(kind)
		if failed < 1 || failed > 2 {
			t.Errorf("without %s, %d requests for %q failed, want 1 or 2", refused, failed, kind)
		}
		r.bucket.intercept(nil)
		r.must(r.try(source, 3))
		r.expectRequests(kind, failed+1)
		r.expectBlocks(kind, int64(failed+1))
	}
	for _, broken := range []error{io.ErrUnexpectedEOF, fmt.Errorf("%w: %w", store.ErrUnavailable, io.EOF)} {
		r = r.peer(roomy)
		r.store = brokenBodies{r.bucket, broken}
		if err := r.try(r.source(data), 3); !errors.Is(err, broken) || damage.Is(err) {
			t.Errorf("after a broken connection: %v", err)
		}
	}
}
