package contents

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
)

const (
	// maxSearchedBytes bounds the time that one commit's replacements take. Each searches its whole file.
	maxSearchedBytes = 1 << 30
	// An error counts up to maxCounted occurrences, and gives the lines of up to maxListed.
	maxCounted = 100
	maxListed  = 10
)

// Replacement replaces a text that occurs exactly once in a file.
type Replacement struct{ OldText, NewText string }

// replaceIn returns the id of the blob that an edit's replacements make of a file.
func (e *editor) replaceIn(ctx context.Context, file Entry, edit Edit) (object.ID, error) {
	if file.Mode == object.ModeSymlink {
		return object.None, invalid("%q is a symbolic link: edit the file that it points at, or write the link anew", edit.Path)
	}
	content, err := e.readFile(ctx, edit.Path.text, file.ID)
	if err != nil {
		return object.None, err
	}
	if isLFSPointer(content) {
		return object.None, invalid("%q is in Git LFS, so the repository holds only its pointer file: change it in a clone", edit.Path)
	}
	largest := len(content)
	for _, r := range edit.Replacements {
		largest += max(0, len(r.NewText)+strings.Count(r.NewText, "\n")-len(r.OldText)) // Each LF may become CRLF.
	}
	if err := e.reserve(edit.Path.text, int64(largest)); err != nil {
		return object.None, err
	}
	e.searchedBytes += int64(largest) * int64(len(edit.Replacements))
	if e.searchedBytes > maxSearchedBytes {
		return object.None, fmt.Errorf("%w: with %q, the edits of this commit search over %s: make several commits, or send a patch",
			ErrTooLarge, edit.Path, humanize.IBytes(maxSearchedBytes))
	}
	content = append(make([]byte, 0, largest), content...)
	for i, r := range edit.Replacements {
		if content, err = r.apply(content); err != nil {
			return object.None, fmt.Errorf("edit %d of %d in %q: %w", i+1, len(edit.Replacements), edit.Path, err)
		}
	}
	return e.addObject(object.Blob, content)
}

func isLFSPointer(content []byte) bool {
	if len(content) > lfs.MaxPointerSize {
		return false
	}
	_, ok := lfs.ParsePointer(string(content))
	return ok
}

// apply makes the replacement in place.
func (r Replacement) apply(content []byte) ([]byte, error) {
	if r.OldText == "" && len(content) > 0 {
		return nil, invalid("the old text is empty, but the file is not: to insert text, replace a line next to it")
	}
	if r.meansCRLF(content) {
		r = Replacement{toCRLF(r.OldText), toCRLF(r.NewText)}
	}
	offsets := occurrences(content, []byte(r.OldText))
	switch len(offsets) {
	case 0:
		return nil, fault.Errorf(fault.Conflict, "the old text %.80q does not occur%s", r.OldText, r.whyMissing(content))
	case 1:
		return slices.Replace(content, offsets[0], offsets[0]+len(r.OldText), []byte(r.NewText)...), nil
	}
	return nil, fault.Errorf(fault.Conflict, "the old text %.80q occurs %s: add the text around it, so that it occurs once",
		r.OldText, describeOccurrences(content, offsets))
}

// meansCRLF reports whether the LFs of a replacement stand for CRLFs, as they do for someone who reads a
// file's lines without seeing their endings. That is so if the file has only CRLF. In a file with both
// endings, it is so if the old text does not occur as it is. An old text that has a CR is taken literally.
func (r Replacement) meansCRLF(content []byte) bool {
	if strings.Contains(r.OldText, "\r") || !strings.Contains(r.OldText+r.NewText, "\n") {
		return false
	}
	crlfs := bytes.Count(content, []byte("\r\n"))
	if crlfs == 0 || bytes.IndexByte(content, 0) >= 0 {
		return false
	}
	return crlfs == bytes.Count(content, []byte("\n")) || !bytes.Contains(content, []byte(r.OldText))
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func toCRLF(text string) string { return strings.ReplaceAll(toLF(text), "\n", "\r\n") }

// whyMissing returns a clause with the likely reason that the old text does not occur, or "".
func (r Replacement) whyMissing(content []byte) string {
	switch {
	case bytes.Contains(content, []byte(toLF(r.OldText))):
		return ": it has CRLF where the file has LF"
	case !utf8.Valid(content):
		return ", and the file is not UTF-8: send a patch or the whole content"
	}
	return ""
}

// occurrences returns the offsets of the first maxCounted occurrences of text, which may overlap.
func occurrences(content, text []byte) (offsets []int) {
	for from := 0; from <= len(content) && len(offsets) < maxCounted; {
		i := bytes.Index(content[from:], text)
		if i < 0 {
			break
		}
		offsets = append(offsets, from+i)
		from += i + 1
	}
	return offsets
}

// describeOccurrences returns a text such as "2 times, at lines 4, 17".
func describeOccurrences(content []byte, offsets []int) string {
	var lines []string
	listed, more := truncate(offsets, maxListed)
	for _, offset := range listed {
		lines = append(lines, strconv.Itoa(1+bytes.Count(content[:offset], []byte("\n"))))
	}
	if more {
		lines = append(lines, "...")
	}
	count := strconv.Itoa(len(offsets))
	if len(offsets) == maxCounted {
		count = "at least " + count
	}
	return fmt.Sprintf("%s times, at lines %s", count, strings.Join(lines, ", "))
}
