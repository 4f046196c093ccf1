package load

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/klauspost/compress/zlib"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

const (
	// Every file lies below this many directories, not counting the root.
	directoryLevels = 3
	filesPerCommit  = 3
	// ObjectsPerCommit counts a commit of a Project, its new trees and its new blobs.
	ObjectsPerCommit = 1 + (1 + directoryLevels) + filesPerCommit

	linesPerFile = 40
	// maxDeltaDepth is git's default.
	maxDeltaDepth = 50
)

// Project is a generated, linear history.
type Project struct {
	Pack    []byte
	Objects int
	// Commits has the oldest first.
	Commits []object.ID
	// Path names a file of the newest commit, and Content is what it holds there.
	Path    string
	Content []byte
}

// node is a file or a directory, in the version that was last written to the pack.
type node struct {
	children      []*node
	id            object.ID
	data          []byte
	offset, depth int
}

type generator struct {
	pack    bytes.Buffer
	deflate *zlib.Writer
	random  *rand.Rand
	// fanOut is the number of entries in each directory.
	fanOut         int
	objects, lines int
}

// Generate writes the pack of a history with at least this many objects. Five million objects make 65,536 files
// and over 600,000 commits. It works back from the newest commit, so that old versions are deltas of newer ones,
// as they are in a pack that git made.
func Generate(objects int) Project {
	deflate, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed) // The level is valid.
	g := &generator{deflate: deflate, random: rand.New(rand.NewPCG(1, 2)), fanOut: 16}
	if objects < 1_000_000 {
		g.fanOut = 6
	}
	g.pack.WriteString("PACK\x00\x00\x00\x02\x00\x00\x00\x00") // The count is filled in at the end.
	root := g.create(1 + directoryLevels)
	var project Project
	project.Path, project.Content = firstFile(root)

	trees := []object.ID{root.id}
	for g.objects+len(trees) < objects {
		g.change(root, 1+directoryLevels)
		trees = append(trees, root.id)
	}
	slices.Reverse(trees)
	project.Commits = g.commit(trees)

	binary.BigEndian.PutUint32(g.pack.Bytes()[8:], uint32(g.objects))
	sum := sha1.Sum(g.pack.Bytes())
	project.Pack = append(g.pack.Bytes(), sum[:]...)
	project.Objects = g.objects
	return project
}

func firstFile(n *node) (path string, content []byte) {
	for len(n.children) > 0 {
		path += "/" + entryName(0)
		n = n.children[0]
	}
	return path[1:], n.data
}

func entryName(i int) string { return fmt.Sprintf("part%02d", i) }

// create writes a file if height is zero, and otherwise a directory with that many levels below it.
func (g *generator) create(height int) *node {
	n := new(node)
	if height == 0 {
		var data []byte
		for range linesPerFile {
			data = append(data, g.line()...)
		}
		g.write(n, object.Blob, data)
		return n
	}
	mode := "40000"
	if height == 1 {
		mode = "100644"
	}
	var data []byte
	for i := range g.fanOut {
		child := g.create(height - 1)
		n.children = append(n.children, child)
		data = append(fmt.Appendf(data, "%s %s\x00", mode, entryName(i)), child.id...)
	}
	g.write(n, object.Tree, data)
	return n
}

// line returns a line that differs from all others and has the same length.
func (g *generator) line() []byte {
	g.lines++
	return fmt.Appendf(nil, "\tvalue%03d = compute(%010d)\n", g.random.IntN(1000), g.lines)
}

// change replaces a line in some files of one directory below n, and writes every object that this changes.
func (g *generator) change(n *node, height int) {
	data := slices.Clone(n.data)
	if height == 0 {
		line := g.line()
		copy(data[g.random.IntN(linesPerFile)*len(line):], line)
		g.write(n, object.Blob, data)
		return
	}
	count := 1
	if height == 1 {
		count = filesPerCommit
	}
	entrySize := len(data) / g.fanOut
	first := g.random.IntN(g.fanOut - count + 1)
	for i := first; i < first+count; i++ {
		g.change(n.children[i], height-1)
		copy(data[(i+1)*entrySize-sha1.Size:], n.children[i].id)
	}
	g.write(n, object.Tree, data)
}

// commit writes a chain of commits with these trees, ten minutes apart.
func (g *generator) commit(trees []object.ID) (commits []object.ID) {
	for i, tree := range trees {
		text := fmt.Appendf(nil, "tree %s\n", tree)
		if i > 0 {
			text = fmt.Appendf(text, "parent %s\n", commits[i-1])
		}
		ident := fmt.Sprintf("Load <load@example.com> %d +0000", 1_200_000_000+600*i)
		var n node
		g.write(&n, object.Commit, fmt.Appendf(text, "author %s\ncommitter %s\n\nChange %d\n", ident, ident, i))
		commits = append(commits, n.id)
	}
	return commits
}

// write adds a version of n to the pack, as a delta of the one before unless that chain is full.
func (g *generator) write(n *node, t object.Type, data []byte) {
	offset := g.pack.Len()
	stored := data
	if n.data == nil || n.depth == maxDeltaDepth {
		n.depth = 0
		appendHeader(&g.pack, byte(t), len(data))
	} else {
		n.depth++
		stored = gittest.Delta(n.data, data)
		appendHeader(&g.pack, gittest.KindOfsDelta, len(stored))
		appendDistance(&g.pack, offset-n.offset)
	}
	appendDeflated(&g.pack, g.deflate, stored)
	n.id, n.data, n.offset = hash(t, data), data, offset
	g.objects++
}
