package exact

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// A file has content if it is a blob. A submodule or a ready-made tree has an id.
type file struct {
	mode    object.Mode
	content string
	id      object.ID
}

// files are the content of a commit, by path.
type files map[string]file

// below returns the file or the directory at a path, with the names that follow that path.
func (fs files) below(name string) files {
	found := files{}
	for other, f := range fs {
		if other == name || strings.HasPrefix(other, name+"/") {
			found[other[len(name):]] = f
		}
	}
	return found
}

// put replaces whatever is at a path by a result of below. A file that is in the way becomes a directory.
func (fs files) put(name string, content files) {
	for rest := range fs.below(name) {
		delete(fs, name+rest)
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		delete(fs, dir)
	}
	for rest, f := range content {
		fs[name+rest] = f
	}
}

// An editor makes random changes to files.
type editor struct {
	dice
	format object.Format
}

// newPath draws from so few names that files and directories often replace each other.
func (e editor) newPath() string {
	name := pick(e.dice, "a", "b", "src", "x.c", "y.c", "z.txt", "README")
	for range e.IntN(4) {
		name = pick(e.dice, "a", "b", "src", "docs") + "/" + name
	}
	return name
}

// oldPath returns the path of a file or of a directory. It treats the bulk directory as one file.
func (e editor) oldPath(fs files, wantFile bool) string {
	names := slices.DeleteFunc(sortedKeys(fs), func(name string) bool { return strings.HasPrefix(name, "bulk/") })
	if len(names) == 0 {
		return e.newPath()
	}
	name := pick(e.dice, names...)
	for !wantFile && strings.Contains(name, "/") && !e.oneIn(3) {
		name = path.Dir(name)
	}
	return name
}

func (e editor) text(lines int) string {
	var text strings.Builder
	for range lines {
		fmt.Fprintf(&text, "%016x%016x\n", e.Uint64(), e.Uint64())
	}
	return text.String()
}

// revise returns a text that is similar enough to be a delta. It often falls below the size limit of
// a filter, so that a partial client is due the new version of a file but lacks the old one.
func (e editor) revise(text string) string {
	if len(text) > 1000 && e.oneIn(2) {
		return text[:700+e.IntN(280)]
	}
	at := e.IntN(len(text) + 1)
	return text[:at] + e.text(1+e.IntN(3)) + text[min(len(text), at+e.IntN(200)):]
}

// edit makes one change. earlier is the content of any earlier commit.
func (e editor) edit(fs, earlier files) {
	switch e.IntN(16) {
	case 0, 1, 2:
		mode := pick(e.dice, object.ModeFile, object.ModeFile, object.ModeExecutable)
		fs.put(e.newPath(), files{"": {mode: mode, content: e.text(pick(e.dice, 0, 1, 8, 30, 32, 40, 60))}})
	case 3: // Copy.
		fs.put(e.newPath(), fs.below(e.oldPath(fs, false)))
	case 4: // Rename. A file also changes, so it may become a delta against one at another depth.
		from := e.oldPath(fs, false)
		moved := fs.below(from)
		if f := moved[""]; f.mode == object.ModeFile {
			moved[""] = file{mode: f.mode, content: e.revise(f.content)}
		}
		fs.put(from, nil)
		fs.put(e.newPath(), moved)
	case 5: // Revert.
		name := e.oldPath(earlier, false)
		fs.put(name, earlier.below(name))
	case 6: // Bring back at another path.
		fs.put(e.newPath(), earlier.below(e.oldPath(earlier, false)))
	case 7: // Swap, often a file with a directory.
		first, second := e.oldPath(fs, true), e.oldPath(fs, false)
		firstContent, secondContent := fs.below(first), fs.below(second)
		fs.put(first, secondContent)
		fs.put(second, firstContent)
	case 8:
		fs.put(e.oldPath(fs, false), nil)
	case 9:
		fs.put(e.newPath(), files{"": pick(e.dice,
			file{mode: object.ModeSubmodule, id: gittest.Blob(e.format, e.text(1)).ID},
			file{mode: object.ModeDir, id: hollowTree(e.format).ID},
			file{mode: object.ModeSymlink, content: "README"})})
	default:
		name := e.oldPath(fs, true)
		fs.put(name, files{"": {mode: object.ModeFile, content: e.revise(fs[name].content)}})
	}
}

// merge takes some of another commit's files.
func (e editor) merge(fs, other files) {
	for range 3 {
		name := e.oldPath(other, false)
		fs.put(name, other.below(name))
	}
}

// addBulk adds over 2,000 files, and enough bytes that do not compress for a pack of over 1 MiB.
func (e editor) addBulk(fs files) {
	bulk := files{"bulk/large": {mode: object.ModeFile, content: e.text(66_000)}}
	for i := range 2050 {
		bulk[fmt.Sprintf("bulk/%d/%d.c", i%7, i)] = file{mode: object.ModeFile, content: e.text(1)}
	}
	maps.Copy(fs, bulk)
}

// hollowTree holds only an empty tree, which fast-import cannot be told to put into a directory.
func hollowTree(f object.Format) object.Object {
	return gittest.Tree(f, gittest.Dir("empty", gittest.Tree(f)))
}
