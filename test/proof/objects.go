package proof

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

const format = object.SHA1

// objectSet holds every object that any client has made.
type objectSet struct {
	objects sync.Map // From object.ID to object.Object.
	serial  atomic.Int64
	// published finds the objects that the nodes have made.
	published func(object.ID) object.Object
}

// testCommit is a commit, its tree and its one file.
type testCommit struct{ commit, tree, blob object.Object }

func (w testCommit) id() object.ID { return w.commit.ID }

func (w testCommit) all() []object.Object { return []object.Object{w.commit, w.tree, w.blob} }

// commit makes a unique commit, whose file is similar enough to all others for deltas.
func (s *objectSet) commit(parents ...object.ID) testCommit {
	return s.commitFile(fmt.Sprint(strings.Repeat("A line that stays.\n", 4), s.serial.Add(1)), parents...)
}

func (s *objectSet) commitFile(content string, parents ...object.ID) (w testCommit) {
	var linked []object.Object
	for _, id := range parents {
		linked = append(linked, object.Object{ID: id})
	}
	w.blob = s.add(gittest.Blob(format, content))
	w.tree = s.add(gittest.Tree(format, gittest.File("file", w.blob)))
	w.commit = s.add(gittest.Commit(format, "Work", w.tree, linked...))
	return w
}

func (s *objectSet) add(o object.Object) object.Object {
	s.objects.Store(o.ID, o)
	return o
}

func (s *objectSet) get(id object.ID) object.Object {
	found, _ := s.objects.Load(id)
	if o, ok := found.(object.Object); ok {
		return o
	}
	return s.published(id)
}

// closure lists the objects that the tips reach, each once, in depth-first order.
func (s *objectSet) closure(tips ...object.ID) (objects []object.Object) {
	seen := map[object.ID]bool{object.None: true}
	var visit func(object.ID)
	visit = func(id object.ID) {
		if !seen[id] {
			seen[id] = true
			objects = append(objects, s.get(id))
			for link := range format.Links(s.get(id)) {
				visit(link.ID)
			}
		}
	}
	for _, tip := range tips {
		visit(tip)
	}
	return objects
}

func whole(objects ...object.Object) (entries []gittest.Entry) {
	for _, o := range objects {
		entries = append(entries, gittest.Whole(o))
	}
	return entries
}
