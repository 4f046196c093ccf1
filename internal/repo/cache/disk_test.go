package cache_test

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/cache"
)

func open(t *testing.T, dir string, limit int64) *cache.Disk {
	t.Helper()
	d, err := cache.Open(dir, limit)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() })
	return d
}

// get returns a file that holds content, and whether it had to be filled.
func get(t *testing.T, d *cache.Disk, content string) (file *cache.File, filled bool) {
	t.Helper()
	file, err := d.Get(t.Context(), cache.Key{Digest: sha256.Sum256([]byte(content))}, int64(len(content)), func(w io.Writer) error {
		filled = true
		_, err := io.WriteString(w, content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(file.Path); err != nil || string(got) != content {
		t.Fatalf("the file holds %.20q, want %.20q: %v", got, content, err)
	}
	return file, filled
}

func TestDamagedFilesAreFetchedAgain(t *testing.T) {
	for name, damage := range map[string]func(dir, path string) error{
		"overwritten": func(_, path string) error { return os.WriteFile(path, []byte("CONTENT"), 0o600) },
		"truncated":   func(_, path string) error { return os.Truncate(path, 3) },
		"deleted":     func(_, path string) error { return os.Remove(path) },
		"all deleted": func(dir, _ string) error { return os.RemoveAll(dir) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			d := open(t, dir, 1<<20)
			file, _ := get(t, d, "content")
			if _, filled := get(t, d, "content"); filled || !file.Intact() {
				t.Fatal("a whole file was not trusted")
			}
			if err := damage(dir, file.Path); err != nil || file.Intact() || file.ContentIntact(t.Context()) {
				t.Fatalf("the damage went unnoticed: %v", err)
			}
			get(t, d, "content")
			if file.ContentIntact(t.Context()) {
				t.Error("the repair hid the damage from an earlier user")
			}
		})
	}
}

func TestATouchedFileIsNotDamaged(t *testing.T) {
	file, _ := get(t, open(t, t.TempDir(), 1<<20), "content")
	if err := os.Chtimes(file.Path, time.Now(), time.Now()); err != nil || file.Intact() || !file.ContentIntact(t.Context()) {
		t.Errorf("the touch went unnoticed, or counts as damage: %v", err)
	}
}

func TestTheNextRunKeepsWholeFilesOnly(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir, 1<<20)
	get(t, first, "whole")
	damaged, _ := get(t, first, "damaged")
	if err := errors.Join(first.Close(), os.WriteFile(damaged.Path, []byte("DAMAGED"), 0o600)); err != nil {
		t.Fatal(err)
	}
	second := open(t, dir, 1<<20)
	if _, filled := get(t, second, "whole"); filled {
		t.Error("a whole file was fetched again")
	}
	get(t, second, "damaged")
	if _, filled := get(t, open(t, dir, 1<<20), "whole"); !filled {
		t.Error("two open caches share their files")
	}
}

func TestOnlyFilesInUseExceedTheLimit(t *testing.T) {
	d := open(t, t.TempDir(), 3*8192)
	inUse, _ := get(t, d, strings.Repeat("x", 8000))
	for _, letter := range "abcdefgh" {
		file, _ := get(t, d, strings.Repeat(string(letter), 8000))
		file.Release()
	}
	if files, err := os.ReadDir(filepath.Dir(inUse.Path)); len(files) != 3 || !inUse.Intact() {
		t.Errorf("the cache has %d files, want 3 with the one in use: %v", len(files), err)
	}
	d.Drop(everything)
	if !inUse.Intact() {
		t.Error("a file was dropped while in use")
	}
	inUse.Release()
	if inUse.Intact() {
		t.Error("a dropped file outlived its use")
	}
}

func TestWrongContentIsNotCached(t *testing.T) {
	_, err := open(t, t.TempDir(), 1<<20).Get(t.Context(), cache.Key{}, 1, func(w io.Writer) error {
		_, err := io.WriteString(w, "x")
		return err
	})
	if !errors.Is(err, cache.ErrMismatch) {
		t.Errorf("got %v", err)
	}
}
