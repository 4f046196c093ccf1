package landing_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// names has few entries, so that two sides often choose the same. Some sort between "a" and "a/", and some just after.
var names = []string{"a", "a", "a b", "a-", "a.c", "a0", "b", "c", "é"}

// oldFileMode is a mode that early versions of git wrote, and that git now reads as object.ModeFile.
const oldFileMode object.Mode = 0o100664

// file is anything that has no files below it: with object.ModeDir, it is a directory without entries.
type file struct {
	mode    object.Mode
	content string
}

// files is the content of a commit, by path.
type files map[string]file

func textFile(content string) file { return file{object.ModeFile, content} }

func isWithin(name, dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }

// put adds a file, in place of whatever is in its way.
func (f files) put(name string, added file) {
	maps.DeleteFunc(f, func(other string, _ file) bool { return isWithin(other, name) || isWithin(name, other) })
	f[name] = added
}

// take removes a file or a directory, and returns what it held.
func (f files) take(name string) files {
	taken := maps.Clone(f)
	maps.DeleteFunc(taken, func(other string, _ file) bool { return !isWithin(other, name) })
	maps.DeleteFunc(f, func(other string, _ file) bool { return isWithin(other, name) })
	return taken
}

func (f files) paths() []string { return slices.Sorted(maps.Keys(f)) }

// editor makes random files, and random changes to them.
type editor struct{ *rand.Rand }

func oneOf[T any](e editor, choices ...T) T { return choices[e.IntN(len(choices))] }

func (e editor) path() string {
	name := oneOf(e, names...)
	for range e.IntN(3) {
		name += "/" + oneOf(e, names...)
	}
	return name
}

func (e editor) line() string { return fmt.Sprintf("line %x\n", e.Uint64()) }

func (e editor) file() file {
	var text string
	for range 12 {
		text += e.line()
	}
	unusual := []file{
		{object.ModeExecutable, text}, {oldFileMode, text}, {object.ModeSymlink, e.path()}, {object.ModeSubmodule, text},
		{object.ModeDir, ""}, textFile("\x00" + text), textFile(""), textFile("a text that several files have\n"),
	}
	if e.IntN(3) == 0 {
		return oneOf(e, unusual...)
	}
	return textFile(text)
}

func (e editor) files() files {
	made := files{}
	for range 3 + e.IntN(12) {
		made.put(e.path(), e.file())
	}
	return made
}

// edited replaces, removes or adds one line.
func (e editor) edited(f file) file {
	lines := strings.SplitAfter(f.content, "\n")
	i := oneOf(e, e.IntN(len(lines)), e.IntN(len(lines)), e.IntN(min(len(lines), 2))) // Edits often meet at the top.
	lines[i] = oneOf(e, e.line(), e.line(), lines[i]+e.line(), "")
	f.content = strings.Join(lines, "")
	if f.mode == object.ModeSymlink {
		f.content = e.path() // A link without a target could not be checked out.
	}
	return f
}

// changed returns the files after one change. If gentle, that is the edit of one of the first files, or a new file.
func (e editor) changed(before files, gentle bool) files {
	f := maps.Clone(before)
	paths := f.paths()
	switch {
	case len(f) == 0 || e.IntN(6) == 0:
		f.put(e.path(), e.file())
	case gentle:
		name := oneOf(e, paths[:min(len(paths), 2)]...)
		f[name] = e.edited(f[name])
	default:
		change := oneOf(e, e.edit, e.edit, e.addBeside, e.addBeside, e.remove, e.rename, e.renameAndEdit, e.changeMode, e.changeMode,
			e.replace, e.fileToDir, e.dirToFile, e.removeDir, e.renameDir, e.splitDir)
		change(f, oneOf(e, paths...))
	}
	return f
}

func (e editor) edit(f files, name string) { f[name] = e.edited(f[name]) }

func (e editor) addBeside(f files, name string) {
	f.put(path.Join(path.Dir(name), oneOf(e, "new", "a.new")), e.file())
}

func (e editor) remove(f files, name string) { delete(f, name) }

func (e editor) rename(f files, name string) { f.put(e.path(), f.take(name)[name]) }

func (e editor) renameAndEdit(f files, name string) { f.put(e.path(), e.edited(f.take(name)[name])) }

func (e editor) changeMode(f files, name string) {
	mode := object.ModeExecutable
	if f[name].mode == mode {
		mode = object.ModeFile
	}
	f[name] = file{mode, f[name].content}
}

func (e editor) replace(f files, name string) { f[name] = e.file() }

func (e editor) fileToDir(f files, name string) {
	f.put(name+"/"+oneOf(e, names...), oneOf(e, f[name], e.file()))
}

// dirOf returns a directory above a file, or the file itself if it is at the top.
func (e editor) dirOf(name string) string {
	parts := strings.Split(name, "/")
	return strings.Join(parts[:1+e.IntN(max(len(parts)-1, 1))], "/")
}

func (e editor) dirToFile(f files, name string) { f.put(e.dirOf(name), oneOf(e, f[name], e.file())) }

func (e editor) removeDir(f files, name string) { f.take(e.dirOf(name)) }

func (e editor) renameDir(f files, name string) { f.move(e.dirOf(name), e.path()) }

func (e editor) splitDir(f files, name string) { f.move(e.dirOf(name), e.path(), e.path()) }

// move deals the files of a directory out to some others.
func (f files) move(dir string, targets ...string) {
	moved := f.take(dir)
	for i, name := range moved.paths() {
		f.put(targets[i%len(targets)]+strings.TrimPrefix(name, dir), moved[name])
	}
}

// adopted returns the files with one file or directory as it is in other. That undoes a change if other is an earlier
// version, and makes the same change twice if it is the other side.
func (e editor) adopted(before, other files) files {
	f := maps.Clone(before)
	var differing []string
	for _, name := range slices.Concat(f.paths(), other.paths()) {
		if f[name] != other[name] {
			differing = append(differing, name)
		}
	}
	if len(differing) == 0 {
		return f
	}
	name := oneOf(e, differing...)
	name = oneOf(e, name, name, e.dirOf(name))
	f.take(name)
	for _, inside := range maps.Clone(other).take(name).paths() {
		f.put(inside, other[inside])
	}
	return f
}
