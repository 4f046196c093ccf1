package review

import (
	"context"
	"maps"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/gate"
	"github.com/refkeeper/refkeeper/internal/service/contents"
)

// SourcePushers returns who pushed the commits that a landing would bring from source to home. The landing
// records them, because the source may be gone, or not be named, when someone approves those commits. It
// returns nil if home records no pushers.
func SourcePushers(ctx context.Context, home, source *contents.Reader, commit object.ID) (map[object.ID][]string, error) {
	if !gate.NeedsPushers(home.Rules) {
		return nil, nil
	}
	foreign, _, err := foreignCommits(ctx, &located{home: home, source: source, commit: commit})
	if err != nil {
		return nil, err
	}
	landed := setOf(foreign)
	if len(landed) == 0 {
		landed[commit] = nil // Home has the commit, but may not know who pushed it first.
	}
	found, err := findPushers(ctx, source, maps.Clone(landed), "")
	if err != nil {
		return nil, err
	}
	recorded := pushers{}
	for id, users := range found {
		if !landed.has(id) {
			id = commit // This is an original of a landing in the source, which home will not get.
		}
		recorded.add(id, users...)
	}
	return recorded, nil
}
