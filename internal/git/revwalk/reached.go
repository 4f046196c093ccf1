package revwalk

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// Reached returns those of the sought objects that are tip or its ancestors. It walks the history once, however
// many are sought, and stops early only if it has found them all.
func (w *Walker) Reached(ctx context.Context, tip pack.Number, sought *pack.Numbers) (*pack.Numbers, error) {
	var seen, found pack.Numbers
	var next graph.Queue
	for parents := []pack.Number{tip}; found.Len() < sought.Len(); parents = next.Take().Parents {
		for _, n := range parents {
			if sought.Has(n) {
				found.Add(n)
			}
		}
		if err := w.queueUnseen(ctx, parents, &seen, &next); err != nil {
			return nil, err
		}
		if next.Len() == 0 {
			break
		}
	}
	return &found, nil
}
