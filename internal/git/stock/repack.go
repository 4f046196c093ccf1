package stock

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Repack packs everything that the view's refs reach, at low priority. joined lists
// the numbers of the packs that were made by joining others.
func (g *Git) Repack(ctx context.Context, v *View, joined []int, progress io.Writer) (*Pack, error) {
	if err := g.findDeltas(ctx, v, joined, progress); err != nil {
		return nil, err
	}
	name, err := g.packObjects(ctx, v, "repacked", nil, progress, "--all")
	if err != nil {
		return nil, err
	}
	return v.openWrittenPack(name)
}

// findDeltas replaces the joined packs in the view by one pack with newly computed deltas. When git
// reuses deltas, it assumes that it has already tried any two whole objects in one pack against
// each other. That is false for a joined pack.
func (g *Git) findDeltas(ctx context.Context, v *View, joined []int, progress io.Writer) error {
	if len(joined) == 0 {
		return nil
	}
	args := []string{"--all", "--no-reuse-delta", "--non-empty"}
	for n := range v.packs {
		if !slices.Contains(joined, n) {
			args = append(args, "--keep-pack="+packName(n)+".pack")
		}
	}
	_, err := g.packObjects(ctx, v, "objects/pack/fresh", nil, progress, args...)
	for _, n := range joined {
		err = cmp.Or(err, v.unlink(n, ".idx"), v.unlink(n, ".pack"))
	}
	return err
}

// PackExcluding packs the objects that are reachable from tips. It may leave out those that are
// reachable from excluded.
func (g *Git) PackExcluding(ctx context.Context, v *View, tips []object.ID, excluded iter.Seq[object.Ref]) (*Pack, error) {
	var revisions bytes.Buffer
	for _, id := range tips {
		fmt.Fprintf(&revisions, "%s\n", id)
	}
	for ref := range excluded {
		fmt.Fprintf(&revisions, "^%s\n", ref.ID)
	}
	name, err := g.packObjects(ctx, v, "excluding", &revisions, nil, "--revs")
	if err != nil {
		return nil, err
	}
	return v.openWrittenPack(name)
}

// packObjects runs git pack-objects. It returns the name, without a suffix, of the files that git
// wrote.
func (g *Git) packObjects(ctx context.Context, v *View, base string, stdin io.Reader, progress io.Writer, options ...string) (string, error) {
	args := append([]string{"pack-objects", "--delta-base-offset", "--progress"}, options...) // The watchdog needs to see progress.
	var sum strings.Builder
	err := g.run(ctx, command{view: v, args: append(args, base), stdin: stdin, stdout: &sum, progress: progress, kind: repacking})
	return base + "-" + strings.TrimSpace(sum.String()), err
}
