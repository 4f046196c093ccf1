package reftable_test

import (
	"fmt"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
)

func BenchmarkStack(b *testing.B) {
	var stack reftable.Stack
	for _, step := range []int{1, 10, 100, 1000} {
		var refs []object.Ref
		for i := 0; i < 100_000; i += step {
			refs = append(refs, object.Ref{Name: fmt.Sprintf("refs/heads/agent-%06d", i), ID: id(byte(i))})
		}
		stack = append(stack, build(b, refs...))
	}
	b.Run("get", func(b *testing.B) {
		for b.Loop() {
			stack.Get("refs/heads/agent-054321")
		}
	})
	b.Run("scan", func(b *testing.B) {
		for b.Loop() {
			count := 0
			for range stack.Scan("refs/heads/") {
				count++
			}
			if count != stack[0].Len() {
				b.Fatalf("the scan found %d refs", count)
			}
		}
	})
	b.Run("merge", func(b *testing.B) {
		for b.Loop() {
			if _, err := stack.Merge(object.SHA1, 0); err != nil {
				b.Fatal(err)
			}
		}
	})
}
