package contents

import (
	"context"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/stock"
)

// PathOrPattern interprets a path that limits a history or a diff. A "*" in it matches any text,
// unless one of the revisions has a file or directory with exactly that name.
func (r *Reader) PathOrPattern(ctx context.Context, path Path, revisions ...object.ID) (Path, error) {
	if !strings.Contains(path.text, "*") {
		return path, nil
	}
	for _, revision := range revisions {
		if _, err := r.Stat(ctx, revision, path); !fault.Is(err, fault.NoSuchPath) {
			return path, err
		}
	}
	path.pattern = true
	return path, nil
}

// markPattern returns q, which must have been made with p's text, marked as a pattern if p is one.
func (p Path) markPattern(q stock.Query) stock.Query {
	if p.pattern {
		return q.AsPattern()
	}
	return q
}

// literalNames returns the names of a path that everything which p matches is at or under.
func (p Path) literalNames() []string {
	names := p.names()
	if p.pattern {
		return names[:slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "*") })]
	}
	return names
}
