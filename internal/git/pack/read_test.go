package pack

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

func TestReadAbsent(t *testing.T) {
	f := object.SHA1
	v := versions(f, 2)
	if _, found, err := stored(t, f, gittest.Pack(f, v[0])).Read(v[1].ID, noLimit); found || err != nil {
		t.Errorf("got %t, %v", found, err)
	}
}

func TestReadLimitCoversBases(t *testing.T) {
	f := object.SHA1
	small, large, last := gittest.Blob(f, "small"), gittest.Blob(f, incompressible(1, 1000)), gittest.Blob(f, "last")
	p := stored(t, f, chain(f, []object.Object{small, large, last}))
	for id, need := range map[object.ID]int64{small.ID: 5, large.ID: 1000, last.ID: 1000} {
		_, _, err := p.Read(id, need)
		check(t, err)
		_, _, err = p.Read(id, need-1)
		wantError(t, err, ErrDeclined, "more than "+formatSize(need-1))
	}
}

func TestReadVerifiesTheID(t *testing.T) {
	f := object.SHA1
	v := versions(f, 2)
	p := forged(t, f, [2]object.Object{v[0], v[1]}, [2]gittest.Entry{gittest.Whole(v[1]), gittest.Whole(v[0])})
	_, _, err := p.Read(v[0].ID, noLimit)
	wantError(t, err, ErrInvalid, "damaged")
}

// failingReader counts the reads of a pack, and fails the one numbered failAt.
type failingReader struct {
	io.ReaderAt
	reads, failAt int
	err           error
}

func (r *failingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.reads++
	if r.reads == r.failAt {
		return 0, r.err
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func TestStoredPackPassesOnReadErrors(t *testing.T) {
	f := object.SHA1
	cause := io.ErrUnexpectedEOF
	objects := []object.Object{gittest.Commit(f, incompressible(1, 9000), gittest.Tree(f)), gittest.Commit(f, incompressible(2, 9000), gittest.Tree(f))}
	good := stored(t, f, chain(f, objects))
	for name, use := range map[string]func(Pack) error{
		"Read":           func(p Pack) error { _, _, err := p.Read(objects[1].ID, noLimit); return err },
		"VisitLinks":     func(p Pack) error { return p.VisitLinks(func(object.Link) error { return nil }) },
		"Join":           func(p Pack) error { _, err := Join(io.Discard, f, []Pack{p}); return err },
		"ExtendGitIndex": func(p Pack) error { _, err := ExtendGitIndex(f, p.Index.GitBytes(), p.Data, p.Size); return err },
	} {
		t.Run(name, func(t *testing.T) {
			counter := &failingReader{ReaderAt: good.Data}
			check(t, use(Pack{counter, good.Size, good.Index}))
			for i := range counter.reads {
				wantCallersError(t, use(Pack{&failingReader{ReaderAt: good.Data, failAt: i + 1, err: cause}, good.Size, good.Index}), cause)
			}
		})
	}
}

func TestLinksStopsAtAnError(t *testing.T) {
	f := object.SHA1
	cause := errors.New("enough")
	tree := gittest.Tree(f, gittest.File("a", gittest.Blob(f, "a")), gittest.File("b", gittest.Blob(f, "b")))
	commit := gittest.Commit(f, "First", tree)
	data := gittest.Pack(f, commit, tree, gittest.Tag(f, "v1", commit))
	for last := 1; last <= 4; last++ {
		calls := 0
		wantCallersError(t, stored(t, f, data).VisitLinks(func(object.Link) error {
			calls++
			if calls == last {
				return cause
			}
			return nil
		}), cause)
		if calls != last {
			t.Errorf("got %d calls, want %d", calls, last)
		}
	}
}

func TestDistinctLinksTellsTypesApart(t *testing.T) {
	f := object.SHA1
	blob := gittest.Blob(f, "")
	tree := gittest.Tree(f, gittest.File("a", blob), gittest.File("b", blob), gittest.Dir("c", blob))
	var got []object.Type
	check(t, stored(t, f, gittest.Pack(f, tree)).VisitLinks(func(link object.Link) error {
		got = append(got, link.Type)
		return nil
	}))
	if want := []object.Type{object.Blob, object.Tree}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLinksNamesAMalformedObject(t *testing.T) {
	f := object.SHA1
	for _, typ := range []object.Type{object.Commit, object.Tree, object.Tag} {
		o := gittest.Object(f, typ, "nonsense")
		wantError(t, stored(t, f, gittest.Pack(f, o)).VisitLinks(nil), ErrInvalid, o.ID.String())
	}
}

// Copy cannot tell that a delta is a tree, so the cap on trees is applied again later.
func TestHugeTreeSentAsDelta(t *testing.T) {
	f := object.SHA1
	base := gittest.Tree(f)
	huge := gittest.Object(f, object.Tree, "stands for the result")
	entries := [2]gittest.Entry{gittest.Whole(base), rawDelta(gittest.DeltaHeader(0, 128<<20+1)...)}
	wantError(t, forged(t, f, [2]object.Object{base, huge}, entries).VisitLinks(nil), ErrObjectTooLarge, "a tree")
	_, err := Complete(gittest.RawPack(f, entries[:]...), f, noLimit, findIn())
	wantError(t, err, ErrObjectTooLarge, "a tree")
}

func TestBaseCacheDropsTheLeastRecentlyUsed(t *testing.T) {
	third := make([]byte, baseCacheSize/3-cachedOverhead)
	c := newBaseCache()
	held := func() string {
		var letters strings.Builder
		for offset := 'a'; offset <= 'e'; offset++ {
			if slices.Contains(c.Keys(), int64(offset)) {
				letters.WriteRune(offset)
			}
		}
		return letters.String()
	}
	c.Put('a', third)
	c.Put('b', third)
	c.Put('c', third)
	c.Get('a')
	c.Put('d', third)
	if held() != "acd" {
		t.Errorf("holds %s, want acd", held())
	}
	c.Put('e', make([]byte, baseCacheSize+1))
	if held() != "e" {
		t.Errorf("holds %s, want only the oversized e", held())
	}
}
