package proof

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/test/proof/invariant"
)

const (
	main = "refs/heads/main"

	// sharedFile has a line for each slot. Git must merge two changes to different slots, and those to one slot conflict.
	sharedFile = "shared"
	slots      = 16
	// Each commit of a change adds a file to this directory.
	ownDir = "changes"
)

// route is how a change is sent to its branch.
type route string

const (
	byMerge  route = "merge request"
	byPush   route = "push to refs/land"
	byCommit route = "commit with rebase"
)

// change is a client's work on main, and how the client asks to land it.
type change struct {
	*invariant.Change
	route    route
	strategy landing.Strategy
	// objects are the new objects of its commits.
	objects []object.Object
}

// work describes a change.
type work struct {
	route    route
	strategy landing.Strategy
	// slots are the lines of the shared file that it overwrites.
	slots []int
	// twoCommits does not apply to the route byCommit.
	twoCommits bool
	// reverts is a change that it undoes, or nil.
	reverts *change
}

// root makes the first commit of main, and returns it with all its objects.
func (s *objectSet) root() (object.ID, []object.Object) {
	var shared strings.Builder
	for slot := range slots {
		fmt.Fprintf(&shared, "Slot %d is free.\nThis line keeps slot %[1]d apart from the next.\n", slot)
	}
	objects := s.commitFiles("Start", invariant.Files{sharedFile: shared.String()})
	return objects[0].ID, objects
}

// commitFiles returns a commit, followed by all its trees and blobs.
func (s *objectSet) commitFiles(message string, files invariant.Files, parents ...object.Object) []object.Object {
	var objects []object.Object
	var top, own []gittest.TreeEntry
	for _, path := range slices.Sorted(maps.Keys(files)) {
		blob := s.add(gittest.Blob(format, files[path]))
		objects = append(objects, blob)
		if name, isOwn := strings.CutPrefix(path, ownDir+"/"); isOwn {
			own = append(own, gittest.File(name, blob))
		} else {
			top = append(top, gittest.File(path, blob))
		}
	}
	if len(own) > 0 {
		dir := s.add(gittest.Tree(format, own...))
		objects = append(objects, dir)
		top = append(top, gittest.Dir(ownDir, dir))
	}
	tree := s.add(gittest.Tree(format, top...))
	return append([]object.Object{s.add(gittest.Commit(format, message, tree, parents...)), tree}, objects...)
}

// newChange does some work on a commit that was published.
func (c *cluster) newChange(parent object.ID, w work) *change {
	before := c.checker.Files(parent)
	made := &change{Change: &invariant.Change{Ref: main, Parent: parent, Before: before, After: maps.Clone(before)}, route: w.route, strategy: w.strategy}
	serial := c.objects.serial.Add(1)
	tip := parent
	if w.twoCommits && w.route != byCommit {
		tip = made.commit(c.objects, tip, fmt.Sprintf("#%d.1", serial))
	}
	mark := fmt.Sprintf("#%d.2", serial)
	if w.reverts != nil {
		made.undo(w.reverts)
	}
	for _, slot := range w.slots {
		lines := slices.Collect(strings.Lines(made.After[sharedFile]))
		lines[2*slot] = fmt.Sprintf("Slot %d has %s.\n", slot, mark)
		made.After[sharedFile] = strings.Join(lines, "")
	}
	tip = made.commit(c.objects, tip, mark)
	if w.route != byCommit {
		made.Source = tip
	}
	return made
}

// commit adds a file, and commits it with whatever else has changed. It keeps only the objects that are new.
func (ch *change) commit(set *objectSet, parent object.ID, mark string) object.ID {
	ch.Marks = append(ch.Marks, mark)
	ch.After[ownFile(mark)] = "The work of " + mark + "\n"
	unchanged := map[string]bool{}
	for text := range maps.Values(ch.Before) {
		unchanged[text] = true
	}
	objects := set.commitFiles("Work on "+mark, ch.After, object.Object{ID: parent})
	for _, o := range objects {
		isSent := slices.ContainsFunc(ch.objects, func(sent object.Object) bool { return sent.ID == o.ID })
		if !isSent && !unchanged[string(o.Data)] {
			ch.objects = append(ch.objects, o)
		}
	}
	return objects[0].ID
}

func ownFile(mark string) string { return ownDir + "/" + mark[1:] }

// undo removes the files of an earlier change, and sets back those of its slots that nobody has overwritten.
func (ch *change) undo(earlier *change) {
	for _, mark := range earlier.Marks {
		delete(ch.After, ownFile(mark))
	}
	lines := slices.Collect(strings.Lines(ch.After[sharedFile]))
	before := slices.Collect(strings.Lines(earlier.Before[sharedFile]))
	for i, after := range slices.Collect(strings.Lines(earlier.After[sharedFile])) {
		if lines[i] == after {
			lines[i] = before[i]
		}
	}
	ch.After[sharedFile] = strings.Join(lines, "")
}

// topic is the branch that the change's commits are pushed to, so that they can be checked, reviewed and merged.
func (ch *change) topic() string { return "refs/heads/work-" + ch.Marks[0][1:] }
