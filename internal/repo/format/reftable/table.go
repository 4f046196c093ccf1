// Package reftable stores refs in a stack of the tables of package sorted. The format is not that of
// Git's reftable.
//
// A table's magic is "RKRT", and its unit is the size of an id. A record's key is a ref's name, and its
// value is the ref's id, followed by the peeled id if there is one. An empty value says that the ref
// was deleted.
package reftable

import (
	"iter"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/sorted"
)

var kind = sorted.Kind{Name: "ref table", Magic: "RKRT", Units: []int{object.SHA1.Size(), object.SHA256.Size()}, MaxUnits: 2}

// Table is a list of refs sorted by name. A ref with an ID of None hides that name
// in all older tables. The zero Table is empty.
type Table = sorted.Table

// Build makes a table of refs, which must come in order of name, each once.
func Build(f object.Format, refs iter.Seq[object.Ref]) (Table, error) {
	builder := kind.NewBuilder(f.Size())
	for ref := range refs {
		builder.Add(ref.Name, string(ref.ID), string(ref.Peeled))
	}
	return builder.Table()
}

// Parse checks raw and returns the table that it holds.
func Parse(raw string) (Table, error) { return kind.Parse(raw) }

// decode returns the ref of a record. Two ids of either format are longer than one id of any.
func decode(name, ids string) object.Ref {
	size := len(ids)
	if size > object.SHA256.Size() {
		size /= 2
	}
	return object.Ref{Name: name, ID: object.ID(ids[:size]), Peeled: object.ID(ids[size:])}
}
