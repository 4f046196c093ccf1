package exact

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

type idSet map[object.ID]bool

// A node is an object without its content. The links of a commit are its tree and then its parents.
type node struct {
	kind  object.Type
	links []object.ID
}

// objects is the graph of a whole history, so that a comparison needs no process to walk it.
type objects map[object.ID]node

func readObjects(t *testing.T, repo *gittest.Repo) objects {
	all := objects{}
	for rest := repo.Pipe(nil, "cat-file", "--batch", "--batch-all-objects"); len(rest) > 0; {
		header, body, _ := bytes.Cut(rest, []byte("\n"))
		var id, kind string
		var size int
		_, err := fmt.Sscan(string(header), &id, &kind, &size)
		must(t, err)
		var n node
		n.kind, _ = object.ParseType(kind)
		for link, err := range repo.Format.Links(object.Object{Type: n.kind, Data: body[:size]}) {
			must(t, err)
			n.links = append(n.links, link.ID)
		}
		all[parseID(t, id)] = n
		rest = body[size+1:]
	}
	return all
}

func parseID(t *testing.T, text string) object.ID {
	t.Helper()
	id, err := hex.DecodeString(text)
	must(t, err)
	return object.ID(id)
}

// reach returns all that roots reach, without following the parents of shallow commits.
func (all objects) reach(roots []object.ID, shallow idSet) idSet {
	reached := idSet{}
	for pending := slices.Clone(roots); len(pending) > 0; {
		id := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if reached[id] {
			continue
		}
		reached[id] = true
		links := all[id].links
		if shallow[id] {
			links = links[:1]
		}
		pending = append(pending, links...)
	}
	return reached
}

// peel follows a chain of tags to its end.
func (all objects) peel(id object.ID) object.ID {
	for all[id].kind == object.Tag {
		id = all[id].links[0]
	}
	return id
}

// pick chooses an object of a type, or of any type if ids has none of that one.
func (all objects) pick(d dice, ids idSet, kind object.Type) object.ID {
	matching := idSet{}
	for id := range ids {
		if all[id].kind == kind {
			matching[id] = true
		}
	}
	if len(matching) == 0 {
		return pickKey(d, ids)
	}
	return pickKey(d, matching)
}

// describe lists the first few of ids, with their types.
func (all objects) describe(ids idSet) string {
	text := fmt.Sprint(len(ids), " in all:")
	for _, id := range sortedKeys(ids)[:min(len(ids), 8)] {
		text += fmt.Sprintf("\n\t%s %s", all[id].kind, id)
	}
	return text
}

// without returns the ids that are in none of the other sets.
func (ids idSet) without(others ...idSet) idSet {
	rest := idSet{}
	for id := range ids {
		if !slices.ContainsFunc(others, func(other idSet) bool { return other[id] }) {
			rest[id] = true
		}
	}
	return rest
}
