package backup_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/integrity"
	"github.com/refkeeper/refkeeper/internal/service/backup"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

// content is all that a store holds. Mutable keys begin with "=".
type content map[string]string

func contentOf(t *testing.T, s store.Store) content {
	all := content{}
	for entry, err := range s.List(t.Context(), "") {
		must(t, err)
		r, err := s.Open(t.Context(), entry.Key, store.Range{})
		must(t, err)
		data, err := io.ReadAll(r)
		must(t, err)
		must(t, r.Close())
		all[entry.Key] = string(data)
	}
	for key, err := range s.Keys(t.Context(), "") {
		must(t, err)
		value, err := s.Load(t.Context(), key, store.Absent)
		must(t, err)
		all["="+key] = string(value.Data)
	}
	return all
}

// data leaves out the keys that describe one particular store.
func (c content) data() content {
	c = maps.Clone(c)
	maps.DeleteFunc(c, func(key, _ string) bool {
		top, _, _ := strings.Cut(strings.TrimPrefix(key, "="), "/")
		return top == "copy" || top == "catalogue"
	})
	return c
}

// copied leaves out the keys that a copy never takes.
func (c content) copied() content {
	c = maps.Clone(c)
	maps.DeleteFunc(c, func(key, _ string) bool { return keys.KindOf(strings.TrimPrefix(key, "=")).Copy == keys.CopyNever })
	return c
}

func (c content) store(t *testing.T) store.Store {
	s := storetest.NewMemory()
	for key, data := range c {
		if mutable, ok := strings.CutPrefix(key, "="); ok {
			set(t, s, mutable, data)
		} else {
			must(t, s.Create(t.Context(), key, store.Bytes([]byte(data))))
		}
	}
	return s
}

func set(t *testing.T, s store.Store, key, data string) {
	old, _ := s.Load(t.Context(), key, store.Absent)
	_, err := s.Swap(t.Context(), key, old.Version, []byte(data))
	must(t, err)
}

func sameContent(t *testing.T, got, want content) {
	t.Helper()
	for key, data := range want {
		if have, ok := got[key]; !ok || have != data {
			t.Errorf("%s is missing or differs", key)
		}
	}
	if len(got) != len(want) {
		t.Errorf("got %d keys, want %d", len(got), len(want))
	}
}

func sameRefs(t *testing.T, got, want *site, names ...string) {
	t.Helper()
	for _, name := range names {
		if a, b := got.refs(name), want.refs(name); !maps.Equal(a, b) || len(b) == 0 {
			t.Errorf("the refs of %s: got %v, want %v", name, a, b)
		}
	}
}

// problemsIn checks every repository that has a pointer.
func problemsIn(t *testing.T, s store.Store) (problems []string) {
	disk := scratch(t)
	for key, err := range s.Keys(t.Context(), keys.RepoPrefix) {
		must(t, err)
		if id, _ := manifest.RepoOf(key); key == id.PointerKey() {
			report, err := integrity.Check(t.Context(), s, disk, id, io.Discard)
			must(t, err)
			for _, fault := range report.Faults {
				problems = append(problems, fault.Problem)
			}
		}
	}
	return problems
}

func mustBeWhole(t *testing.T, s store.Store) {
	t.Helper()
	if problems := problemsIn(t, s); len(problems) > 0 {
		t.Fatalf("Whole: %q", problems)
	}
}

// hookedStore calls before ahead of each request, and fails the request with any error from it.
type hookedStore struct {
	store.Store
	before func(op, key string) error
}

func (h hookedStore) Open(ctx context.Context, key string, part store.Range) (io.ReadCloser, error) {
	if err := h.before("open", key); err != nil {
		return nil, err
	}
	return h.Store.Open(ctx, key, part)
}

func (h hookedStore) Load(ctx context.Context, key string, known store.Version) (store.Value, error) {
	if err := h.before("load", key); err != nil {
		return store.Value{}, err
	}
	return h.Store.Load(ctx, key, known)
}

func (h hookedStore) Create(ctx context.Context, key string, value *io.SectionReader) error {
	if err := h.before("create", key); err != nil {
		return err
	}
	return h.Store.Create(ctx, key, value)
}

func (h hookedStore) Swap(ctx context.Context, key string, old store.Version, data []byte) (store.Version, error) {
	if err := h.before("swap", key); err != nil {
		return store.Absent, err
	}
	return h.Store.Swap(ctx, key, old, data)
}

// anyKey returns one immutable key that begins with prefix.
func anyKey(t *testing.T, s store.Store, prefix string) string {
	t.Helper()
	for entry, err := range s.List(t.Context(), prefix) {
		must(t, err)
		return entry.Key
	}
	t.Fatalf("no key begins with %s", prefix)
	return ""
}

// corrupt changes a value's last byte.
func corrupt(t *testing.T, s store.Store, key string) {
	data := []byte(contentOf(t, s)[key])
	data[len(data)-1]++
	must(t, s.Delete(t.Context(), key))
	must(t, s.Create(t.Context(), key, store.Bytes(data)))
}

func names(problems []backup.Problem) string {
	var all []string
	for _, p := range problems {
		all = append(all, p.Name)
	}
	return fmt.Sprint(all)
}
