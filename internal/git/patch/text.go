package patch

import (
	"bytes"
	"fmt"
	"slices"
)

// lineWork is the work of looking at a line, apart from its bytes.
const lineWork = 16

// textFile is a file to which hunks are being applied.
type textFile struct {
	path string
	// original is the content before the first hunk, and added is the text of the lines that hunks wrote.
	original, added []byte
	lines           []span
	work            *workMeter
}

// span locates a line. Offsets from len(original) on refer to added.
type span struct{ start, end uint32 }

// applyHunks returns content as a section's hunks leave it.
func (a *applier) applyHunks(s *section, content []byte) ([]byte, error) {
	count := bytes.Count(content, []byte("\n")) + 1
	for _, h := range s.hunks {
		count += max(0, h.newCount-h.oldCount)
		if max(count, h.oldCount) > maxLines {
			return nil, tooLarge("%.200q has more than %d lines", s.path(), maxLines)
		}
	}
	if err := a.work.add(int64(len(content) + count*lineWork)); err != nil {
		return nil, err
	}
	f := textFile{path: s.path(), original: content, lines: make([]span, 0, count), work: a.work}
	offset := 0
	for line := range bytes.Lines(content) {
		f.lines = append(f.lines, span{uint32(offset), uint32(offset + len(line))})
		offset += len(line)
	}
	for i, h := range s.hunks {
		if err := f.apply(h, i+1); err != nil {
			return nil, err
		}
	}
	size := 0
	for i := range f.lines {
		size += len(f.line(i))
	}
	if err := a.tree.Reserve(s.path(), int64(size)); err != nil {
		return nil, err
	}
	result := make([]byte, 0, size)
	for i := range f.lines {
		result = append(result, f.line(i)...)
	}
	return result, nil
}

// isPatched reports whether a hunk wrote a line, even as context. No later hunk can match such a line.
func (f *textFile) isPatched(i int) bool { return int(f.lines[i].start) >= len(f.original) }

func (f *textFile) line(i int) []byte {
	start, end := int(f.lines[i].start), int(f.lines[i].end)
	if f.isPatched(i) {
		return f.added[start-len(f.original) : end-len(f.original)]
	}
	return f.original[start:end]
}

func (f *textFile) apply(h hunk, number int) error {
	old := slices.AppendSeq(make([][]byte, 0, h.oldCount), h.lines('-'))
	at, err := f.locate(h, old)
	if err != nil {
		return err
	}
	if at < 0 {
		return mismatch(f.path, "hunk %d (@@ -%d,%d +%d,%d @@) %s", number, h.oldStart, h.oldCount, h.newStart, h.newCount, f.explain(h, old))
	}
	written := make([]span, 0, h.newCount)
	for line := range h.lines('+') {
		start := len(f.original) + len(f.added)
		f.added = append(f.added, line...)
		written = append(written, span{uint32(start), uint32(start + len(line))})
	}
	f.lines = slices.Replace(f.lines, at, at+len(old), written...)
	return f.work.add(int64(len(f.lines) - at))
}

// locate returns the index at which a hunk's old lines are, or -1. A hunk that starts at the first line
// must be at the start of the file, and one that ends without context must be at the end.
func (f *textFile) locate(h hunk, old [][]byte) (int, error) {
	first, last := 0, len(f.lines)-len(old)
	if !h.endsWithContext {
		first = max(last, 0)
	}
	if h.oldStart <= 1 {
		last = min(last, 0)
	}
	return f.nearest(old, h.newStart-1, first, last, h.endsWithContext)
}

// nearest returns the index from first to last at which old matches that is nearest to expected, or -1.
// Of two that are equally near, it returns the later.
func (f *textFile) nearest(old [][]byte, expected, first, last int, endsWithContext bool) (int, error) {
	if first > last {
		return -1, nil
	}
	expected = min(max(expected, first), last)
	for distance := 0; expected+distance <= last || expected-distance >= first; distance++ {
		for _, at := range [...]int{expected + distance, expected - distance} {
			if at < first || at > last {
				continue
			}
			matched, work := f.match(old, at, endsWithContext)
			if err := f.work.add(work); err != nil {
				return -1, err
			}
			if matched == len(old) {
				return at, nil
			}
		}
	}
	return -1, nil
}

// match returns how many of old's first lines the file has from an index on, and the work that it took to tell.
func (f *textFile) match(old [][]byte, at int, endsWithContext bool) (matched int, work int64) {
	for i, want := range old {
		work += lineWork
		if at+i >= len(f.lines) || f.isPatched(at+i) {
			return i, work
		}
		have := f.line(at + i)
		work += int64(len(have))
		rest, ok := bytes.CutPrefix(have, want)
		// Git lets a last line of context that has no newline match a line that goes on with white space.
		if endsWithContext && i == len(old)-1 {
			rest = bytes.TrimLeft(rest, spaces)
		}
		if !ok || len(rest) > 0 {
			return i, work
		}
	}
	return len(old), work
}

// explain says why a hunk has no place in the file.
func (f *textFile) explain(h hunk, old [][]byte) string {
	// If the work runs out, the search finds nothing, and the explanation is only less exact.
	if at, _ := f.nearest(old, h.newStart-1, 0, len(f.lines)-len(old), h.endsWithContext); at >= 0 {
		if !h.endsWithContext && at+len(old) < len(f.lines) {
			return "has no context after its last change, so it must be at the end of the file: add lines of context"
		}
		return "starts at the first line, but the file has other lines before it"
	}
	at := max(h.newStart-1, 0)
	matched, _ := f.match(old, at, h.endsWithContext)
	at += matched
	switch {
	case at >= len(f.lines):
		return fmt.Sprintf("matches nowhere, and the file has only %d lines", len(f.lines))
	case f.isPatched(at):
		return "overlaps an earlier hunk"
	}
	have, want := f.line(at), old[matched]
	reason := fmt.Sprintf("matches nowhere: it expects %.120q at line %d, where the file has %.120q", want, at+1, have)
	if bytes.Equal(bytes.TrimRight(have, endOfLine), bytes.TrimRight(want, endOfLine)) {
		reason += ", so the line endings of the patch and the file differ"
	}
	return reason
}
