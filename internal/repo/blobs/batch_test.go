package blobs

import (
	"bytes"
	"errors"
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

func TestWhatIsStoredWithAPack(t *testing.T) {
	for _, c := range []struct {
		sample  sample
		version manifest.Version
		values  int
		lacks   bool
	}{
		{smallSample(), manifest.Version1, 2, true},
		{smallSample(), manifest.Version2, 3, false},
		{largeSample(), manifest.Version1, 2, true},
		{largeSample(), manifest.Version2, 5, false},
	} {
		r := upload(t, c.sample, c.version, 0)
		values := (&manifest.Manifest{Packs: []manifest.Pack{r.listed}}).Values()
		if len(values) != c.values || LacksDerived(r.listed) != c.lacks || !r.listed.Repacked {
			t.Errorf("%d bytes in format %d: %+v", c.sample.pack.Size, c.version, r.listed)
		}
		for _, value := range values {
			r.must(r.Verify(t.Context(), value))
		}
		if paths, _ := r.files(); len(paths) > 0 {
			t.Errorf("a cache without room has %v", paths)
		}
	}
}

// addDerived stores the missing values in a new repository, as a fork would.
func (r *rig) addDerived(version manifest.Version, graph []byte) (stored int) {
	before := len(r.bucket.values)
	batch := r.Batch(manifest.NewRepoID(), 3, version)
	var err error
	r.listed, err = batch.AddDerived(r.listed, r.pack, graph)
	r.must(errors.Join(err, batch.Store(r.t.Context())))
	return len(r.bucket.values) - before
}

func TestAddDerivedStoresOnlyWhatIsLacking(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version1)
	for _, step := range []struct {
		what    string
		prepare func()
		graph   []byte
		stored  int
	}{
		{"the two tables", func() {}, nil, 2},
		{"a graph, and a table that covers it", func() {}, r.values[graph], 2},
		{"nothing", func() {}, r.values[graph], 0},
		{"a dropped order table", func() { r.listed.Order = manifest.Blob{} }, nil, 1},
		{"a dropped block table", func() { r.listed.Blocks = manifest.BlockTable{} }, r.values[graph], 1},
	} {
		step.prepare()
		if stored := r.addDerived(manifest.Version1, step.graph); stored != 0 {
			t.Errorf("%s: %d values were stored in format 1", step.what, stored)
		}
		if stored := r.addDerived(manifest.Version2, step.graph); stored != step.stored {
			t.Errorf("%s: %d values were stored, want %d", step.what, stored, step.stored)
		}
		if LacksDerived(r.listed) != r.listed.Graph.IsZero() {
			t.Errorf("%s: LacksDerived is wrong about %+v", step.what, r.listed)
		}
		peer := r.peer(roomy)
		for _, kind := range kinds {
			if kind != graph || !r.listed.Graph.IsZero() {
				peer.read(kind, 2)
				peer.expectBlocks(kind, 1)
			}
		}
	}
}

func TestATableServesThePackAfterAnotherValueIsDropped(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version2)
	r.listed.Order = manifest.Blob{}
	r.listed.Graph = manifest.Blob{}
	r.read(data, 2)
	r.read(order)
	r.expectBlocks(data, 1)
}

func TestAddDerivedVouchesForNoOtherBytes(t *testing.T) {
	r := cold(t, largeSample(), manifest.Version1)
	damaged := r.pack
	damaged.Data = bytes.NewReader(flipEveryBlock(bytes.Clone(r.values[data])))
	if _, err := r.Batch(r.listed.Data.Repo, 0, manifest.Version2).AddDerived(r.listed, damaged, nil); !errors.Is(err, errOtherPack) {
		t.Errorf("got %v", err)
	}
}
