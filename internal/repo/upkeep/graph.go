package upkeep

import (
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// buildGraph returns the commit graph of a repacked pack, or nil if the format has no commit graphs.
func buildGraph(ctx context.Context, version manifest.Version, f object.Format, repacked pack.Pack, tip object.ID) ([]byte, error) {
	if version < manifest.Version2 {
		return nil, nil
	}
	data, err := graph.Build(ctx, f, repacked, tip)
	if err != nil {
		return nil, fmt.Errorf("build the commit graph: %w", err)
	}
	return data, nil
}
