package cache_test

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

func everything(cache.Key) bool { return true }

// DropIn does not wait for the files of an earlier run, so this one mostly comes before they are found.
func TestDropInReachesThePartsOfAnEarlierRun(t *testing.T) {
	const parts = 200
	dir, files := earlierRun(t, 1)
	swept, other := cache.Key{Repo: manifest.NewRepoID()}, cache.Key{Repo: manifest.NewRepoID()}
	first := open(t, dir, 1<<30)
	for part := range uint32(parts) {
		first.PutPart(swept.WithPart(part+1), []byte("secret"))
	}
	first.PutPart(other.WithPart(1), []byte("kept"))
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	second := open(t, dir, 1<<30)
	second.DropIn(swept.Repo, everything)
	second.Drop(nothing)
	expectFiles(t, files, 2)
	if got := second.ReadUnverified(other.WithPart(1), 0, 100); string(got) != "kept" || !second.Has(other.WithPart(1)) {
		t.Errorf("another repository's part holds %q", got)
	}
}

func TestALargeFileThatDoesNotFitStaysForAMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, content := open(t, t.TempDir(), 4096), strings.Repeat("x", 1<<20+1)
		exists := func(file *cache.File) bool {
			_, err := os.Stat(file.Path)
			return err == nil
		}
		var file *cache.File
		for i := range 3 {
			var filled bool
			file, filled = get(t, d, content)
			file.Release()
			if filled != (i == 0) {
				t.Errorf("use %d filled the file: %t", i, filled)
			}
			time.Sleep(4 * time.Second)
		}
		time.Sleep(2 * time.Second)
		if exists(file) {
			t.Error("an idle file keeps the cache beyond its limit")
		}

		file, _ = get(t, d, content)
		d.DropIn(manifest.RepoID{}, everything)
		file.Release()
		if exists(file) {
			t.Error("a dropped file outlived its use")
		}
	})
}
