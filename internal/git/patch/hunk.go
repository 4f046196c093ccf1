package patch

import (
	"iter"
	"regexp"
	"strconv"
)

const (
	hunkStart = "@@ -"
	// minMarkerSize is the least that git takes for "\ No newline at end of file" in any language.
	minMarkerSize = 12
)

// hunk replaces some consecutive lines.
type hunk struct {
	// The starts count from 1, and are 0 for a side that is empty.
	oldStart, oldCount int
	newStart, newCount int
	// endsWithContext is false for a hunk that ends with a change, which must be at the end of the file.
	endsWithContext bool
	// body is the hunk's text after its header.
	body []byte
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)

func parseHunkHeader(line []byte) (hunk, bool) {
	if !hasPrefix(line, hunkStart) || !endsLine(line) {
		return hunk{}, false
	}
	match := hunkHeader.FindSubmatch(line)
	if match == nil {
		return hunk{}, false
	}
	number := func(digits []byte) int {
		if digits == nil {
			return 1
		}
		n, _ := strconv.ParseInt(string(digits), 10, 32) // A larger number becomes the largest.
		return int(n)
	}
	return hunk{oldStart: number(match[1]), oldCount: number(match[2]), newStart: number(match[3]), newCount: number(match[4])}, true
}

// atHunk reports whether a hunk begins here. Git ignores a hunk's first four bytes at the very end of a patch.
func (p *parser) atHunk() bool { return hasPrefix(p.rest, hunkStart) && len(p.rest) > len(hunkStart) }

func (p *parser) parseHunks(s *section) error {
	for p.atHunk() {
		p.hunks++
		if p.hunks > maxHunks {
			return tooLarge("the patch has more than %d hunks", maxHunks)
		}
		h, err := p.parseHunk(s, len(s.hunks)+1)
		switch {
		case err != nil:
			return err
		case s.creates && h.oldCount > 0:
			return p.malformed(s, "the file is new, but hunk %d expects lines in it", len(s.hunks)+1)
		case s.deletes && h.newCount > 0:
			return p.malformed(s, "the file is deleted, but hunk %d leaves lines in it", len(s.hunks)+1)
		}
		s.hunks = append(s.hunks, h)
	}
	if s.deletes || len(s.hunks) > 1 || s.hunks[0].oldCount > 0 {
		s.mayCreate = false
	}
	return nil
}

// parseHunk reads as many lines as the hunk's header announces.
func (p *parser) parseHunk(s *section, number int) (hunk, error) {
	h, ok := parseHunkHeader(p.peek())
	if !ok {
		return h, p.malformed(s, `hunk %d must begin like "@@ -1,3 +1,4 @@", not with %.80q`, number, p.peek())
	}
	p.next()
	start := p.rest
	changes := false
	for oldLeft, newLeft := h.oldCount, h.newCount; oldLeft != 0 || newLeft != 0; p.next() {
		line := p.peek()
		switch {
		case len(line) == 0:
			return h, p.malformed(s, "the patch ends, but the header of hunk %d announces %d more old and %d more new lines", number, oldLeft, newLeft)
		case !endsLine(line):
			return h, p.malformed(s, "the patch ends within hunk %d: its last line needs a newline", number)
		case line[0] == ' ', line[0] == '\n':
			oldLeft--
			newLeft--
			h.endsWithContext = true
		case line[0] == '-':
			oldLeft--
			h.endsWithContext = false
			changes = true
		case line[0] == '+':
			newLeft--
			h.endsWithContext = false
			changes = true
		case !hasPrefix(line, `\ `) || len(line) < minMarkerSize:
			return h, p.malformed(s, `the header of hunk %d announces more lines, but %.80q does not begin with " ", "-" or "+"`, number, line)
		}
		if oldLeft < 0 || newLeft < 0 {
			return h, p.malformed(s, "the lines of hunk %d do not add up to the %d old and %d new that its header announces", number, h.oldCount, h.newCount)
		}
	}
	if !changes {
		return h, p.malformed(s, "hunk %d changes no line", number)
	}
	if hasPrefix(p.rest, `\ `) && len(p.rest) > minMarkerSize {
		p.next()
	}
	h.body = start[:len(start)-len(p.rest)]
	return h, nil
}

// lines yields the hunk's lines as the file has them before the change, if sign is '-', or after it, if
// sign is '+'.
func (h hunk) lines(sign byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := h.body; len(rest) > 0; {
			var line []byte
			line, rest = cutLine(rest)
			// A context line that is empty may have lost its space.
			isBare := line[0] == '\n'
			if !isBare && line[0] != ' ' && line[0] != sign {
				continue
			}
			if !isBare {
				line = line[1:]
			}
			if hasPrefix(rest, `\`) {
				if isBare {
					continue
				}
				line = line[:len(line)-1]
			}
			if !yield(line) {
				return
			}
		}
	}
}
