package object

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"strconv"
)

// Links yields what o refers to: a commit's tree and parents, a tree's entries
// except submodules, or a tag's target. If o is malformed, the last item is an error.
func (f Format) Links(o Object) iter.Seq2[Link, error] {
	return func(yield func(Link, error) bool) {
		var err error
		switch o.Type {
		case Commit:
			err = f.commitLinks(o.Data, yield)
		case Tree:
			err = f.treeLinks(o.Data, yield)
		case Tag:
			err = f.tagLink(o.Data, yield)
		}
		if err != nil {
			yield(Link{}, fmt.Errorf("%s %s is malformed: %w", o.Type, o.ID, err))
		}
	}
}

// TreeAndParents returns what a commit links to.
func (f Format) TreeAndParents(commit Object) (tree ID, parents []ID, _ error) {
	for link, err := range f.Links(commit) {
		switch {
		case err != nil:
			return None, nil, err
		case link.Type == Tree:
			tree = link.ID
		case link.Type == Commit:
			parents = append(parents, link.ID)
		}
	}
	return tree, parents, nil
}

func (f Format) commitLinks(data []byte, yield func(Link, error) bool) error {
	id, data, ok := f.CutID(data, "tree ")
	if !ok {
		return errors.New("its first line does not name a tree")
	}
	link := Link{id, Tree}
	for yield(link, nil) && bytes.HasPrefix(data, []byte("parent ")) {
		id, data, ok = f.CutID(data, "parent ")
		if !ok {
			return errors.New("a parent line does not hold an id")
		}
		link = Link{id, Commit}
	}
	return nil
}

func (f Format) treeLinks(data []byte, yield func(Link, error) bool) error {
	for entry, err := range f.Entries(data) {
		if err != nil {
			return err
		}
		if t, ok := entry.Mode.Type(); ok && !yield(Link{ID(entry.ID), t}, nil) {
			break
		}
	}
	return nil
}

func (f Format) tagLink(data []byte, yield func(Link, error) bool) error {
	id, data, ok := f.CutID(data, "object ")
	if !ok {
		return errors.New("its first line does not name an object")
	}
	name, _, _ := CutHeader(data, "type ")
	t, ok := ParseType(string(name))
	if !ok {
		return errors.New("its second line does not name a type")
	}
	yield(Link{id, t}, nil)
	return nil
}

// CutHeader cuts the first line off the data of a commit or tag, if that line is complete and
// starts with prefix. It returns the text after the prefix, and the data after the line.
func CutHeader(data []byte, prefix string) (value, rest []byte, ok bool) {
	if len(data) < len(prefix) || string(data[:len(prefix)]) != prefix {
		return nil, data, false
	}
	end := bytes.IndexByte(data, '\n')
	if end < len(prefix) {
		return nil, data, false
	}
	return data[len(prefix):end], data[end+1:], true
}

// CutID is like CutHeader, for a line that holds an id. Unlike ParseID, it returns all zeros as an
// id, which no object has, and not as None.
func (f Format) CutID(data []byte, prefix string) (id ID, rest []byte, ok bool) {
	text, rest, ok := CutHeader(data, prefix)
	if !ok || len(text) != 2*f.Size() {
		return None, data, false
	}
	var raw [32]byte
	n, err := hex.Decode(raw[:], text)
	if err != nil {
		return None, data, false
	}
	return ID(raw[:n]), rest, true
}

// CommitTime returns a commit's committer date in seconds, or zero if it is malformed.
func CommitTime(data []byte) int64 {
	_, rest, _ := bytes.Cut(data, []byte("\ncommitter "))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	date := bytes.TrimLeft(line[bytes.LastIndexByte(line, '>')+1:], " \t")
	digits := len(date) - len(bytes.TrimLeft(date, "0123456789"))
	seconds, _ := strconv.ParseInt(string(date[:digits]), 10, 64)
	return seconds
}
