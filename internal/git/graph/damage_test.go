package graph_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// failingFile is a graph file whose reads fail.
type failingFile struct {
	ranged.Bytes
	err error
}

func (f failingFile) Block(context.Context, int64) (ranged.Block, error) {
	return ranged.Block{}, f.err
}

func TestAHistoryDoesWithoutADamagedFile(t *testing.T) {
	objects := sample()
	p := newPacked(t, object.SHA1, objects...)
	const header, lists = 13, 13 + 4*36
	files := []ranged.Source{
		failingFile{p.file, graph.ErrUnreadable},
		ranged.Bytes(slices.Concat([]byte("XXXX"), p.file[4:])),
		ranged.Bytes(slices.Concat([]byte("RKCG\x7f"), p.file[5:])),
		ranged.Bytes(slices.Concat(p.file[:header], make([]byte, len(p.file)))),
		ranged.Bytes(slices.Concat(p.file[:lists], bytes.Repeat([]byte{0x7f}, len(p.file)-lists))),
	}
	for size := range p.file {
		files = append(files, ranged.Bytes(p.file[:size]))
	}
	sound := p.history(nil)
	for i, file := range files {
		h := p.history(file)
		for _, commit := range commitsIn(objects) {
			if got, want := describe(t, h, commit), describe(t, sound, commit); !reflect.DeepEqual(got, want) {
				t.Fatalf("file %d gives %+v, want %+v", i, got, want)
			}
		}
	}
	if _, err := p.history(failingFile{p.file, io.ErrClosedPipe}).Commit(t.Context(), 0); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want the failure of the store, which is no damage", err)
	}
}

// FuzzGraphFile checks that no file makes a History fail, or name an object that does not exist.
func FuzzGraphFile(fuzz *testing.F) {
	objects := sample()
	p := newPacked(fuzz, object.SHA1, append(objects, gittest.Tag(object.SHA1, "v1", objects[1]))...)
	fuzz.Add(p.file)
	for i := range p.file {
		fuzz.Add(slices.Concat(p.file[:i], []byte{^p.file[i]}, p.file[i+1:]))
	}
	fuzz.Fuzz(func(t *testing.T, file []byte) {
		_, _, err := p.history(ranged.Bytes(file)).TreeSize(t.Context(), objects[4].ID)
		check(t, err)
		_, err = p.history(ranged.Bytes(file)).ChangedPaths(t.Context(), 3)
		check(t, err)
		h := p.history(ranged.Bytes(file))
		target, err := h.TagTarget(t.Context(), objects[1].ID)
		check(t, err)
		if target != pack.NoNumber && int(target) >= h.Count() {
			t.Fatalf("there is no object %d", target)
		}
		for _, commit := range commitsIn(objects) {
			d := describe(t, h, commit)
			named := append([]pack.Number{d.Tree}, d.Parents...)
			for _, change := range d.changes {
				named = append(named, change.Object)
				if change.Old != pack.NoNumber {
					named = append(named, change.Old)
				}
			}
			if highest := slices.Max(named); int(highest) >= h.Count() {
				t.Fatalf("there is no object %d", highest)
			}
		}
	})
}
