package invariant

import (
	"maps"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Files maps the path of each file of a commit to its text.
type Files map[string]string

// line names a line of a file. The clients never add or remove a line, except with its whole file.
type line struct {
	path   string
	number int
}

// edit is the text of a line before and after a change. A line that does not exist is empty.
type edit struct{ from, to string }

func (f Files) lines() map[line]string {
	lines := map[line]string{}
	for path, text := range f {
		for number, content := range slices.Collect(strings.Lines(text)) {
			lines[line{path, number}] = content
		}
	}
	return lines
}

// diff returns an edit for each line that differs.
func diff(before, after Files) map[line]edit {
	from := before.lines()
	to := after.lines()
	edits := map[line]edit{}
	for _, lines := range []map[line]string{from, to} {
		for l := range lines {
			if from[l] != to[l] {
				edits[l] = edit{from[l], to[l]}
			}
		}
	}
	return edits
}

// objects has every object of every pack that was ever published.
type objects struct {
	format  object.Format
	byID    map[object.ID]object.Object
	commits map[object.ID]commit
}

type commit struct {
	tree    object.ID
	parents []object.ID
	// marks are the words of the message that begin with "#".
	marks []string
}

func (s *objects) add(f object.Format, o object.Object) error {
	s.format = f
	s.byID[o.ID] = o
	if o.Type != object.Commit {
		return nil
	}
	tree, parents, err := f.TreeAndParents(o)
	marks := slices.DeleteFunc(strings.Fields(string(o.Data)), func(word string) bool { return word[0] != '#' })
	s.commits[o.ID] = commit{tree, parents, marks}
	return err
}

// history returns the commits that tip reaches, itself included.
func (s *objects) history(tip object.ID) map[object.ID]bool {
	reached := map[object.ID]bool{}
	for queue := []object.ID{tip}; len(queue) > 0; queue = queue[1:] {
		if id := queue[0]; id != object.None && !reached[id] {
			reached[id] = true
			queue = append(queue, s.commits[id].parents...)
		}
	}
	return reached
}

// between returns the commits that tip reaches and old does not.
func (s *objects) between(old, tip object.ID) []object.ID {
	had := s.history(old)
	return slices.DeleteFunc(slices.Collect(maps.Keys(s.history(tip))), func(id object.ID) bool { return had[id] })
}

// marks returns the marks of some commits, sorted and with any repetitions.
func (s *objects) marks(commits []object.ID) (marks []string) {
	for _, id := range commits {
		marks = append(marks, s.commits[id].marks...)
	}
	slices.Sort(marks)
	return marks
}

func (s *objects) files(id object.ID) Files {
	files := Files{}
	s.addFiles(files, "", s.commits[id].tree)
	return files
}

func (s *objects) addFiles(files Files, dir string, tree object.ID) {
	for entry, err := range s.format.Entries(s.byID[tree].Data) {
		if err != nil {
			return // readPack has reported it.
		}
		path := dir + string(entry.Name)
		if entry.Mode == object.ModeDir {
			s.addFiles(files, path+"/", object.ID(entry.ID))
		} else {
			files[path] = string(s.byID[object.ID(entry.ID)].Data)
		}
	}
}

// findObject reads the pointers again if it does not know the object. A client may
// learn of a swap before the checker does, if it took effect late inside the store.
func (c *Checker) findObject(id object.ID) object.Object {
	if _, known := c.objects.byID[id]; !known {
		for repo := range c.chains {
			c.checkPointer(repo)
		}
	}
	return c.objects.byID[id]
}

// Object returns an object that was published, or zero.
func (c *Checker) Object(id object.ID) object.Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.findObject(id)
}

// Files returns the files of a commit that was published.
func (c *Checker) Files(id object.ID) Files {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.findObject(id)
	return c.objects.files(id)
}

// Marks returns the marks of a commit's whole history, sorted and with any repetitions.
func (c *Checker) Marks(tip object.ID) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.objects.marks(c.objects.between(object.None, tip))
}

// Reaches reports whether a commit is tip or one of its ancestors.
func (c *Checker) Reaches(tip, id object.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.objects.history(tip)[id]
}
