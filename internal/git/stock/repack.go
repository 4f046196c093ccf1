package stock

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Repack packs everything that the view's refs reach, with a bitmap, at low
// priority. joined lists the packs, by number, whose objects came separately.
func (g *Git) Repack(ctx context.Context, v *View, joined []int, progress io.Writer) (*Pack, error) {
	// Git would copy from an old bitmap without verifying it, and so make any rot in it last.
	for n := range v.packs {
		if err := v.unlink(n, ".bitmap"); err != nil {
			return nil, err
		}
	}
	if err := g.findDeltas(ctx, v, joined, progress); err != nil {
		return nil, err
	}
	name, err := g.packObjects(ctx, v, "repacked", nil, progress, "--all", "--write-bitmap-index")
	if err != nil {
		return nil, err
	}
	bitmap, err := v.take(name + ".bitmap")
	if err != nil {
		return nil, err
	}
	p, err := v.takePack(name)
	if err != nil {
		return nil, err
	}
	p.Bitmap = bitmap
	return p, nil
}

// findDeltas replaces the joined packs in the view by one that git made afresh.
// When git reuses deltas it assumes that two whole objects in one pack were
// already found unfit for each other, which does not hold for these.
func (g *Git) findDeltas(ctx context.Context, v *View, joined []int, progress io.Writer) error {
	if len(joined) == 0 {
		return nil
	}
	args := []string{"--all", "--no-reuse-delta", "--non-empty"}
	for n, rest := 0, joined; n < v.packs; n++ {
		if len(rest) > 0 && rest[0] == n {
			rest = rest[1:]
		} else {
			args = append(args, "--keep-pack="+packName(n)+".pack")
		}
	}
	_, err := g.packObjects(ctx, v, "objects/pack/fresh", nil, progress, args...)
	for _, n := range joined {
		err = cmp.Or(err, v.unlink(n, ".idx"), v.unlink(n, ".pack"))
	}
	return err
}

// PackBeyond packs what tips reach, and may leave out what known reach.
func (g *Git) PackBeyond(ctx context.Context, v *View, tips, known iter.Seq[object.ID]) (*Pack, error) {
	var revisions bytes.Buffer
	for id := range tips {
		fmt.Fprintf(&revisions, "%s\n", id)
	}
	for id := range known {
		fmt.Fprintf(&revisions, "^%s\n", id)
	}
	name, err := g.packObjects(ctx, v, "beyond", &revisions, nil, "--revs")
	if err != nil {
		return nil, err
	}
	return v.takePack(name)
}

// packObjects returns the name of the files that git wrote, without their suffixes.
func (g *Git) packObjects(ctx context.Context, v *View, base string, stdin io.Reader, progress io.Writer, options ...string) (string, error) {
	args := append([]string{"pack-objects", "--delta-base-offset", "--progress"}, options...) // The watchdog needs to see progress.
	var sum strings.Builder
	err := g.run(ctx, command{view: v, args: append(args, base), stdin: stdin, stdout: &sum, progress: progress, kind: repacking})
	return base + "-" + strings.TrimSpace(sum.String()), err
}
