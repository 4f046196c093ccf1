// Package fsck recognises objects that need no closer look.
//
// It is a fast path in front of "git index-pack --strict", not a replacement.
// It accepts what ordinary tools write and has no opinion on anything else, so
// every refusal and its wording come from stock git.
package fsck

import (
	"bytes"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Clean reports true only if strict fsck would have nothing to say about o, not
// even a warning. False means doubtful, not bad.
//
// A blob is judged with the tree that gives it a meaning: readBlob is asked for
// a tree's .gitmodules and .gitattributes, and reports false if it has no such
// blob at hand. Its errors are the only ones returned. Whether o's links lead to
// objects of the right types is for the caller to check.
func Clean(f object.Format, o object.Object, readBlob func(object.ID) ([]byte, bool, error)) (bool, error) {
	switch o.Type {
	case object.Blob:
		return true, nil
	case object.Tree:
		return cleanTree(f, o.Data, readBlob)
	case object.Commit:
		return !hasNUL(o.Data) && cleanCommit(f, o.Data), nil
	case object.Tag:
		return !hasNUL(o.Data) && cleanTag(f, o.Data), nil
	}
	return false, nil
}

func hasNUL(data []byte) bool {
	return bytes.IndexByte(data, 0) >= 0
}
