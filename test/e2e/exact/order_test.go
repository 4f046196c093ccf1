package exact

import (
	"maps"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// unexcused removes the extra objects that stock git's filter dropped only because of the order of its walk.
func (c comparison) unexcused(extra idSet) idSet {
	if len(extra) == 0 || c.got.filter == "" || c.request.lazy {
		return extra
	}
	return extra.without(c.belowTwiceReachedWants(), c.passedByEachFilter())
}

// belowTwiceReachedWants returns the wanted trees and blobs that other wants reach too, and all below them.
// Git exempts a wanted object from the filter only until its walk has met that object in another way.
func (c comparison) belowTwiceReachedWants() idSet {
	var targets, links []object.ID
	for id := range c.got.wants {
		target := c.all.peel(id)
		links = append(links, c.all[target].links...)
		if c.all[target].kind != object.Commit {
			targets = append(targets, target)
		}
	}
	reached := c.all.reach(links, nil)
	return c.all.reach(slices.DeleteFunc(targets, func(id object.ID) bool { return !reached[id] }), nil)
}

// passedByEachFilter returns what every part of a combined filter sends by itself. Git drops such an object
// if its walk first meets it at a path that one part accepts and the other does not.
func (c comparison) passedByEachFilter() idSet {
	parts, combined := strings.CutPrefix(c.got.filter, "combine:")
	if !combined {
		return nil
	}
	passed := c.all.reach(sortedKeys(c.got.wants), c.want.shallow)
	for part := range strings.SplitSeq(parts, "+") {
		args := []string{"-C", c.stockDir, "rev-list", "--objects", "--no-object-names", "--filter=" + part}
		for id := range c.got.wants {
			args = append(args, id.String())
		}
		sent := c.git.Run(args...)
		maps.DeleteFunc(passed, func(id object.ID, _ bool) bool { return !strings.Contains(sent, id.String()) })
	}
	return passed
}
