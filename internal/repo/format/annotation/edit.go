package annotation

import (
	"iter"
	"slices"
	"strings"
)

// Edit is a stack of tables with uncommitted changes on top. It is a Reader that sees those changes.
type Edit struct {
	base    Stack
	changes map[string]string
}

// NewEdit starts an edit of base, which it leaves as it is.
func NewEdit(base Stack) *Edit { return &Edit{base: base, changes: map[string]string{}} }

// Get returns the value of a key.
func (e *Edit) Get(key string) (value string, ok bool) {
	if value, changed := e.changes[key]; changed {
		return value, true
	}
	return e.base.Get(key)
}

// Set adds or replaces an annotation. The key must begin with one of this package's prefixes.
func (e *Edit) Set(key, value string) {
	if stored, ok := e.base.Get(key); ok && stored == value {
		delete(e.changes, key)
		return
	}
	e.changes[key] = value
}

// Changed reports whether the edit differs from its base.
func (e *Edit) Changed() bool { return len(e.changes) > 0 }

// Scan yields the keys that begin with prefix, in order, with their values. The edit must not change
// during the scan.
func (e *Edit) Scan(prefix string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		changed := e.changedKeys(prefix)
		for key, value := range e.base.Scan(prefix) {
			for ; len(changed) > 0 && changed[0] < key; changed = changed[1:] {
				if !yield(changed[0], e.changes[changed[0]]) {
					return
				}
			}
			if _, replaced := e.changes[key]; !replaced && !yield(key, value) {
				return
			}
		}
		for _, key := range changed {
			if !yield(key, e.changes[key]) {
				return
			}
		}
	}
}

// changedKeys returns the changed keys that begin with prefix, in order.
func (e *Edit) changedKeys(prefix string) (keys []string) {
	for key := range e.changes {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Stack returns the base with the changes as one more table.
func (e *Edit) Stack() (Stack, error) {
	builder := kind.NewBuilder(1)
	for _, key := range e.changedKeys("") {
		builder.Add(key, e.changes[key])
	}
	top, err := builder.Table()
	return append(slices.Clip(e.base), top), err
}
