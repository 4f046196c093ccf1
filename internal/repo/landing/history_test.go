package landing_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

type commit struct {
	id    object.ID
	files files
}

// history makes the commits of one case. The same seed gives the same commits.
type history struct {
	editor
	seed    uint64
	format  object.Format
	objects map[object.ID]object.Object
	commits []*commit
	// date returns the date of the next commit.
	date func() int
	// gentle keeps to edits of a few files. Two sides then often edit the same text, and do nothing else.
	gentle bool
	// padded writes the modes of some commits' directories with a leading zero, as some old tools did.
	padded bool
	// checkedOut leaves out what git's index cannot hold: old modes, and directories without entries.
	checkedOut bool
}

func newHistory(f object.Format, seed uint64) *history {
	h := &history{editor: editor{rand.New(rand.NewPCG(seed, 0))}, seed: seed, format: f, objects: map[object.ID]object.Object{}}
	rising := func() int { return len(h.commits) }
	equal := func() int { return 0 }
	wrong := func() int { return h.IntN(10) }
	h.date = oneOf(h.editor, rising, equal, wrong)
	h.gentle = h.IntN(3) == 0
	h.padded = h.IntN(10) == 0
	return h
}

func (h *history) add(t object.Type, content string) object.Object {
	o := gittest.Object(h.format, t, content)
	h.objects[o.ID] = o
	return o
}

func (h *history) tree(content files, padded bool) object.Object {
	var entries []gittest.TreeEntry
	dirs := map[string]files{}
	for name, f := range content {
		dir, rest, isNested := strings.Cut(name, "/")
		switch {
		case isNested && dirs[dir] == nil:
			dirs[dir] = files{rest: f}
		case isNested:
			dirs[dir][rest] = f
		case f.mode == object.ModeDir:
			dirs[dir] = files{}
		case f.mode == object.ModeSubmodule:
			entries = append(entries, gittest.TreeEntry{Mode: f.mode, Name: name, ID: gittest.Object(h.format, object.Commit, f.content).ID})
		default:
			entries = append(entries, gittest.TreeEntry{Mode: f.mode, Name: name, ID: h.add(object.Blob, f.content).ID})
		}
	}
	for name, inside := range dirs {
		entries = append(entries, gittest.Dir(name, h.tree(inside, padded)))
	}
	var data []byte
	for entry := range h.format.Entries(gittest.Tree(h.format, entries...).Data) {
		if padded && entry.Mode == object.ModeDir {
			data = append(data, '0')
		}
		data = fmt.Appendf(data, "%o %s\x00%s", entry.Mode, entry.Name, entry.ID)
	}
	return h.add(object.Tree, string(data))
}

func (h *history) commit(content files, parents ...*commit) *commit {
	if h.checkedOut {
		maps.DeleteFunc(content, func(_ string, f file) bool { return f.mode == object.ModeDir || f.mode == oldFileMode })
	}
	padded := h.padded && !h.checkedOut && h.IntN(2) == 0
	text := fmt.Sprintf("tree %s\n", h.tree(content, padded).ID)
	for _, parent := range parents {
		text += fmt.Sprintf("parent %s\n", parent.id)
	}
	text += fmt.Sprintf("author %s\ncommitter Test <test@example.com> %d +0000\n\n", gittest.Ident, 1700000000+h.date())
	text += fmt.Sprintf("Commit %d of seed %d\n", len(h.commits), h.seed)
	made := &commit{h.add(object.Commit, text).ID, content}
	h.commits = append(h.commits, made)
	return made
}

// extend adds commits to tip. Most make a new change, and some take a file from any other commit.
func (h *history) extend(tip *commit, count int) *commit {
	for range count {
		if h.IntN(5) == 0 {
			tip = h.commit(h.adopted(tip.files, oneOf(h.editor, h.commits...).files), tip)
		} else {
			tip = h.commit(h.changed(tip.files, h.gentle), tip)
		}
	}
	return tip
}

// join makes a merge commit, whose files are any mixture of those of its parents.
func (h *history) join(first, second *commit) *commit {
	content := maps.Clone(first.files)
	for range h.IntN(3) {
		content = h.adopted(content, second.files)
	}
	return h.commit(content, first, second)
}

// fork returns two lines of commits that start from one base.
func (h *history) fork() (ours, theirs *commit) {
	base := h.extend(h.commit(h.files()), h.IntN(2))
	ours = h.extend(base, 1+h.IntN(3))
	return ours, h.extend(base, 1+h.IntN(3))
}

// sides returns two commits to merge. Some have merged each other before, and so may have several merge bases.
func (h *history) sides() (ours, theirs *commit) {
	ours, theirs = h.fork()
	for h.IntN(4) == 0 {
		switch h.IntN(3) {
		case 0:
			ours, theirs = h.join(ours, theirs), h.join(theirs, ours)
		case 1:
			ours = h.join(ours, oneOf(h.editor, h.commits...))
		default:
			theirs = h.join(theirs, oneOf(h.editor, h.commits...))
		}
		ours = h.extend(ours, h.IntN(3))
		theirs = h.extend(theirs, h.IntN(3))
	}
	return ours, theirs
}
