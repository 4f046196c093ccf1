package exact

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

const (
	steps     = 9
	bulkStep  = 2
	firstDate = 1_700_000_000
)

// sparsePatterns are the files 0, 1 and so on of the branch "patterns".
var sparsePatterns = []string{"/*\n!/*/\n/src/\n", "*.c\n!/a/\n!b/*.c\n", "a/\n!**/b/\nREADME\n", "/*/*/\n[x-z].*\n!/docs/**\n", ""}

// A history is all that one seed will push.
type history struct {
	// source holds every object. It pushes them by id.
	source  *gittest.Repo
	objects objects
	// refs are the refs after each step.
	refs []map[string]object.ID
	// dates are those of the commits that have been made by the end of each step.
	dates [][]int
}

type commit struct {
	files files
	date  int
}

// A builder writes commits for fast-import. It names each by its index in commits.
type builder struct {
	editor
	stream   bytes.Buffer
	commits  []commit
	branches map[string]int
}

// newHistory makes a random history. If bulky is set, one of its commits adds thousands of files.
func newHistory(t *testing.T, d dice, f object.Format, bulky bool) history {
	b := builder{editor: editor{d, f}, branches: map[string]int{}}
	b.branches["main"] = b.change(12)
	patterns := files{}
	for i, content := range sparsePatterns {
		patterns[strconv.Itoa(i)] = file{mode: object.ModeFile, content: content}
	}
	// No forced update touches these branches.
	fixed := map[string]int{"patterns": b.write(patterns)}

	h := history{source: gittest.NewRepo(t, f)}
	var branches []map[string]int
	for step := range steps {
		if bulky && step == bulkStep {
			fs := maps.Clone(b.commits[b.branches["main"]].files)
			b.addBulk(fs)
			b.branches["main"] = b.write(fs, b.branches["main"])
			fixed["bulk"] = b.branches["main"]
		}
		b.branches["main"] = b.change(2, b.branches["main"])
		for range 4 + d.IntN(8) {
			b.act()
		}
		branches = append(branches, maps.Clone(b.branches))
		maps.Copy(branches[step], fixed)
		var dates []int
		for _, c := range b.commits {
			dates = append(dates, c.date)
		}
		h.dates = append(h.dates, dates)
	}

	h.source.Add(gittest.Tree(f), hollowTree(f))
	// Git looks for deltas among loose objects, but not between two objects of one pack.
	ids := strings.Fields(string(h.source.Pipe(b.stream.Bytes(), "-c", "fastimport.unpackLimit=1000000", "fast-import", "--quiet")))
	h.objects = readObjects(t, h.source)
	for _, heads := range branches {
		refs := map[string]object.ID{}
		for name, index := range heads {
			refs["refs/heads/"+name] = parseID(t, ids[index])
		}
		h.refs = append(h.refs, refs)
	}
	h.addTags(d)
	return h
}

// act changes one branch.
func (b *builder) act() {
	name := pickKey(b.dice, b.branches)
	tip := b.branches[name]
	anyCommit := func() int { return b.IntN(len(b.commits)) }
	anyTip := func() int { return b.branches[pickKey(b.dice, b.branches)] }
	otherName := pick(b.dice, "next", "maint", "topic/one", "topic/two")
	switch b.IntN(16) {
	case 0, 1, 2:
		b.branches[name] = b.change(b.IntN(2), tip, pick(b.dice, anyTip(), anyTip(), anyCommit()))
	case 3:
		b.branches[name] = b.change(0, tip, anyTip(), anyCommit(), anyCommit())
	case 4, 5:
		b.branches[otherName] = b.change(2, pick(b.dice, tip, anyCommit()))
	case 6:
		b.branches[otherName] = b.change(pick(b.dice, 0, 4)) // A new root, which may have the empty tree.
	case 7:
		b.branches[pick(b.dice, name, otherName)] = anyCommit() // A forced update that brings no new commit.
	case 8:
		delete(b.branches, otherName)
	case 9:
		b.branches[name] = b.write(b.commits[anyCommit()].files, tip) // A revert of the whole tree.
	default:
		b.branches[name] = b.change(1+b.IntN(4), tip)
	}
}

// change writes a commit that merges its parents and makes a number of edits.
func (b *builder) change(edits int, candidates ...int) int {
	fs := files{}
	var parents []int
	for _, parent := range candidates {
		if len(parents) == 0 {
			maps.Copy(fs, b.commits[parent].files)
		} else {
			b.merge(fs, b.commits[parent].files)
		}
		if !slices.Contains(parents, parent) {
			parents = append(parents, parent)
		}
	}
	for range edits {
		earlier := fs
		if len(b.commits) > 0 {
			earlier = pick(b.dice, b.commits...).files
		}
		b.edit(fs, earlier)
	}
	return b.write(fs, parents...)
}

// date usually rises from commit to commit, but is sometimes a parent's, or far in the past or the future.
func (b *builder) date(parents []int) int {
	date := firstDate + 100*len(b.commits)
	switch {
	case b.oneIn(6) && len(parents) > 0:
		return b.commits[parents[0]].date
	case b.oneIn(6):
		return date + b.IntN(6000) - 4000
	}
	return date
}

// write adds a commit to the stream, and has fast-import print its id.
func (b *builder) write(fs files, parents ...int) int {
	index, date := len(b.commits), b.date(parents)
	b.commits = append(b.commits, commit{fs, date})
	fmt.Fprintf(&b.stream, "reset refs/import\ncommit refs/import\nmark :%d\n", index+1)
	fmt.Fprintf(&b.stream, "committer Test <test@example.com> %d +0000\ndata <<END\nCommit %d\nEND\n", date, index)
	var old files
	for i, parent := range parents {
		if i == 0 {
			old = b.commits[parent].files
			fmt.Fprintf(&b.stream, "from :%d\n", parent+1)
		} else {
			fmt.Fprintf(&b.stream, "merge :%d\n", parent+1)
		}
	}
	for _, name := range sortedKeys(old) {
		if _, kept := fs[name]; !kept {
			fmt.Fprintf(&b.stream, "D %s\n", name)
		}
	}
	for _, name := range sortedKeys(fs) {
		switch f := fs[name]; {
		case f == old[name]:
		case f.id != object.None:
			fmt.Fprintf(&b.stream, "M %06o %s %s\n", uint32(f.mode), f.id, name)
		default:
			fmt.Fprintf(&b.stream, "M %06o inline %s\ndata %d\n%s\n", uint32(f.mode), name, len(f.content), f.content)
		}
	}
	fmt.Fprintf(&b.stream, "\nget-mark :%d\n", index+1)
	return index
}

// addTags creates, moves and deletes tags in each step. They are of any type of object, and most are annotated.
func (h history) addTags(d dice) {
	f := h.source.Format
	tags := map[string]object.ID{}
	var annotated []object.Object
	for _, refs := range h.refs {
		maps.Copy(refs, tags)
		reached := h.objects.reach(slices.Collect(maps.Values(refs)), nil)
		for range 1 + d.IntN(3) {
			name := fmt.Sprint("v", d.IntN(20))
			id := h.objects.pick(d, reached, pick(d, object.Commit, object.Commit, object.Tree, object.Blob, object.Tag))
			// The inner one of two tags has no ref of its own.
			for range pick(d, 0, 1, 1, 1, 2) {
				tag := gittest.Tag(f, name, object.Object{ID: id, Type: h.objects[id].kind})
				h.objects[tag.ID] = node{kind: object.Tag, links: []object.ID{id}}
				annotated = append(annotated, tag)
				id = tag.ID
			}
			tags["refs/tags/"+name] = id
		}
		maps.Copy(refs, tags)
		if d.oneIn(3) {
			delete(tags, pickKey(d, tags))
		}
	}
	h.source.Add(annotated...)
}
