package patch

import (
	"bytes"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/fault"
)

// parser splits a patch into sections.
type parser struct {
	rest []byte
	// line is the number of the line that rest begins with.
	line int
	// strip is how many leading directories a name loses. It is 1, as in "a/file", until a plain
	// header has names without any directory. From then on it is 0.
	strip int
	hunks int
	work  *workMeter
}

// cutLine splits text after its first newline, or at its end.
func cutLine(text []byte) (line, rest []byte) {
	end := bytes.IndexByte(text, '\n') + 1
	if end == 0 {
		end = len(text)
	}
	return text[:end], text[end:]
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

func endsLine(text []byte) bool { return len(text) > 0 && text[len(text)-1] == '\n' }

func (p *parser) peek() []byte {
	line, _ := cutLine(p.rest)
	return line
}

func (p *parser) next() (line []byte) {
	line, p.rest = cutLine(p.rest)
	p.line++
	return line
}

// malformed returns an error about the current line, which is in s.
func (p *parser) malformed(s *section, format string, args ...any) error {
	place := fmt.Sprintf("line %d", p.line)
	if s.path() != "" {
		place += fmt.Sprintf(", for %.200q", s.path())
	}
	return fault.Errorf(fault.BadRequest, "the patch is malformed at %s: %s", place, fmt.Sprintf(format, args...))
}

func (p *parser) parse() (sections []*section, err error) {
	for {
		s, err := p.nextHeader()
		switch {
		case err != nil:
			return nil, err
		case s == nil && len(sections) == 0:
			return nil, fault.New(fault.BadRequest, `the patch names no file: it must be a unified diff, as "git diff" or "diff -u" writes it, without colors`)
		case s == nil:
			return sections, nil
		case len(sections) == maxSections:
			return nil, tooLarge("the patch changes more than %d files", maxSections)
		}
		if err := p.parseBody(s); err != nil {
			return nil, err
		}
		sections = append(sections, s)
	}
}

// nextHeader skips to the next header and reads it. It returns nil if there is none.
func (p *parser) nextHeader() (*section, error) {
	// Git does not look for a header that fewer bytes follow.
	const minAfterFirstLine = 6
	s := &section{mayCreate: true}
	for len(p.rest) > 0 {
		line, after := cutLine(p.rest)
		if _, ok := parseHunkHeader(line); ok {
			return nil, p.malformed(s, `the hunk %.80q follows no "---" and "+++" lines, or the hunk before it has more lines than its header says`, bytes.TrimSpace(line))
		}
		switch {
		case len(after) < minAfterFirstLine:
			p.next()
		case hasPrefix(line, gitHeaderStart):
			first := p.line
			if err := p.parseGitHeader(s); err != nil {
				return nil, err
			}
			// A first line alone is no header. As in git, its names carry over to the next header.
			if p.line > first+1 {
				return s, nil
			}
		case hasPrefix(line, "--- ") && hasPrefix(after, "+++ ") && secondLineStartsHunk(after):
			return s, p.parsePlainHeader(s)
		default:
			p.next()
		}
	}
	return nil, nil
}

func secondLineStartsHunk(text []byte) bool {
	_, rest := cutLine(text)
	return hasPrefix(rest, hunkStart)
}

// parseBody reads what follows a header.
func (p *parser) parseBody(s *section) error {
	if s.creates && s.oldPath != "" {
		return p.malformed(s, "a new file cannot have an old name")
	}
	line := p.peek()
	changesMode := s.oldMode != 0 && s.newMode != 0 && s.oldMode != s.newMode
	switch {
	case p.atHunk():
		return p.parseHunks(s)
	case string(line) == "GIT binary patch\n":
		return p.parseBinary(s)
	case string(line) == "GIT binary patch\r\n":
		return p.malformed(s, "the lines of a binary patch must end with LF, but these end with CRLF")
	case (hasPrefix(line, "Binary files ") || hasPrefix(line, "Files ")) && bytes.HasSuffix(line, []byte(" differ\n")):
		p.next()
		s.isBinary = true
	case s.mayCreate, !s.creates && !s.deletes && !s.renames && !s.copies && !changesMode:
		return p.malformed(s, `expected a hunk such as "@@ -1,3 +1,4 @@", but found %.80q`, line)
	}
	return nil
}
