package cache_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/cache"
)

// earlierRun leaves count small files in a new cache. It returns the cache's
// directory, and the one that has the files.
func earlierRun(t *testing.T, count int) (dir, files string) {
	dir = t.TempDir()
	d := open(t, dir, 1<<30)
	for i := range count {
		file, _ := get(t, d, fmt.Sprint(i))
		files = filepath.Dir(file.Path)
	}
	if err := d.Close(); err != nil {
		t.Fatal(err)
	}
	return dir, files
}

func expectFiles(t *testing.T, dir string, want int) {
	t.Helper()
	if files, err := os.ReadDir(dir); len(files) != want {
		t.Errorf("the cache has %d files, want %d: %v", len(files), want, err)
	}
}

func nothing(cache.Key) bool { return false }

// A purged secret must not survive in a file that the cache has yet to find.
func TestDropReachesEveryFileOfAnEarlierRun(t *testing.T) {
	dir, files := earlierRun(t, 1100)
	open(t, dir, 1<<30).Drop(everything)
	expectFiles(t, files, 0)
}

func TestFilesOfAnEarlierRunAreEvictedFirst(t *testing.T) {
	const limit = 5 * 4096
	dir, files := earlierRun(t, 300)
	d := open(t, dir, limit)
	fresh, _ := get(t, d, "fresh")
	fresh.Release()
	d.Drop(nothing)
	expectFiles(t, files, 5)
	if used := d.Stats().Used; used != limit || !fresh.Intact() {
		t.Errorf("%d bytes are used, want %d with the newest file", used, limit)
	}
}

func TestDerivedFilesLastOneRun(t *testing.T) {
	const count = 100
	dir, files := earlierRun(t, 1)
	derive := func(d *cache.Disk, i int, content string) *cache.File {
		key := cache.Key{Digest: sha256.Sum256(fmt.Append(nil, i)), Derived: true}
		file, err := d.Get(t.Context(), key, int64(len(content)), func(w io.Writer) error {
			_, err := io.WriteString(w, content)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	first := open(t, dir, 1<<30)
	for i := range 2 * count {
		derive(first, i, "old")
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	second := open(t, dir, 1<<30)
	var made []*cache.File
	for i := range count {
		made = append(made, derive(second, i, "new"))
	}
	second.Drop(nothing)
	expectFiles(t, files, 1+count)
	for _, file := range made {
		if got, err := os.ReadFile(file.Path); string(got) != "new" {
			t.Errorf("a file that this run made holds %q: %v", got, err)
		}
	}
}
