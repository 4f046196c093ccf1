package plan

import (
	"context"
	"math"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// Between returns the commits that "git rev-list base..tip" lists, in its order.
func Between(ctx context.Context, history *graph.History, base, tip pack.Number) ([]pack.Number, error) {
	walk := dateWalk{Planner: &Planner{history: history}, stopAt: &pack.Numbers{}, since: math.MinInt64}
	err := walk.run(ctx, []pack.Number{tip}, []pack.Number{base})
	return slices.DeleteFunc(walk.included, walk.excluded.Has), err
}
