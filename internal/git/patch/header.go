package patch

import (
	"bytes"
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

const (
	gitHeaderStart = "diff --git "
	// maxHeaderLine leaves room for two of the longest paths with every byte escaped.
	maxHeaderLine = 40 << 10
)

// headerLine returns the current line, which belongs to a header.
func (p *parser) headerLine(s *section) (string, error) {
	line := p.peek()
	if len(line) > maxHeaderLine {
		return "", p.malformed(s, "a header's line may have at most %d bytes", maxHeaderLine)
	}
	// Finding a name may take a pass over the line for each of its spaces.
	return string(line), p.work.add(int64(len(line)) * int64(1+bytes.Count(line, []byte(" "))))
}

// parseGitHeader reads a "diff --git" line and the extended header that follows it.
func (p *parser) parseGitHeader(s *section) error {
	first, err := p.headerLine(s)
	if err != nil {
		return err
	}
	p.next()
	s.mayCreate = false
	shared := sharedName(strings.TrimSuffix(first[len(gitHeaderStart):], "\n"), p.strip)
	for endsLine(p.peek()) {
		key := headerKey.Find(p.peek())
		if key == nil {
			break
		}
		line, err := p.headerLine(s)
		if err != nil {
			return err
		}
		if err := p.parseHeaderField(s, string(key), line[len(key):], shared); err != nil {
			return err
		}
		if countTrue(s.creates, s.deletes, s.renames, s.copies) > 1 {
			return p.malformed(s, "a file can be only one of new, deleted, renamed and copied")
		}
		p.next()
	}
	if s.oldPath == "" && s.newPath == "" {
		s.oldPath = shared
		s.newPath = shared
	}
	if s.oldPath == "" && !s.creates || s.newPath == "" && !s.deletes || s.path() == "" {
		return p.malformed(s, `the header %.200q ends at %.80q before it has named its file, as in "a/PATH b/PATH"%s`,
			strings.TrimSpace(first), p.peek(), crlfHint(first))
	}
	return nil
}

func crlfHint(line string) string {
	if strings.HasSuffix(line, "\r\n") {
		return ", since its lines end with CRLF: save the patch with LF"
	}
	return ""
}

func countTrue(values ...bool) (n int) {
	for _, value := range values {
		if value {
			n++
		}
	}
	return n
}

var headerKey = regexp.MustCompile(`^(---|\+\+\+|(old|new|deleted file|new file) mode|copy (from|to)|rename (from|to|old|new)|((dis)?similarity )?index) `)

// parseHeaderField reads one line of an extended header. shared is the name from its first line.
func (p *parser) parseHeaderField(s *section, key, value, shared string) (err error) {
	switch key {
	case "--- ":
		s.oldPath, err = p.confirmName(s, value, s.oldPath, s.creates)
	case "+++ ":
		s.newPath, err = p.confirmName(s, value, s.newPath, s.deletes)
	case "old mode ":
		s.oldMode, err = p.parseMode(s, value)
	case "new mode ":
		s.newMode, err = p.parseMode(s, value)
	case "deleted file mode ":
		s.deletes = true
		s.oldPath = shared
		s.oldMode, err = p.parseMode(s, value)
	case "new file mode ":
		s.creates = true
		s.newPath = shared
		s.newMode, err = p.parseMode(s, value)
	case "copy from ":
		s.copies = true
		s.oldPath = parseName(value, 0, endOfLine)
	case "copy to ":
		s.copies = true
		s.newPath = parseName(value, 0, endOfLine)
	case "rename from ", "rename old ":
		s.renames = true
		s.oldPath = parseName(value, 0, endOfLine)
	case "rename to ", "rename new ":
		s.renames = true
		s.newPath = parseName(value, 0, endOfLine)
	case "index ":
		err = p.parseIndex(s, value)
	}
	return err
}

// confirmName reads the name of a "---" or "+++" line, which must agree with the lines before it.
func (p *parser) confirmName(s *section, value, known string, isAbsent bool) (string, error) {
	if isAbsent {
		if known != "" || !isDevNull(value) {
			return known, p.malformed(s, "expected /dev/null, since the file is new or deleted")
		}
		return "", nil
	}
	name := parseName(value, p.strip, endOfField)
	if known != "" && name != known {
		return known, p.malformed(s, "the name %.200q differs from the one earlier in the header", name)
	}
	return name, nil
}

func (p *parser) parseMode(s *section, value string) (object.Mode, error) {
	digits := cutAtAny(strings.TrimLeft(value, spaces), spaces)
	mode, err := strconv.ParseUint(digits, 8, 32)
	if err != nil {
		return 0, p.malformed(s, "%.40q is not a file's mode", digits)
	}
	return object.Mode(mode), nil
}

// parseIndex reads "OLD..NEW" and an optional mode. Like git, it ignores a line of any other form.
func (p *parser) parseIndex(s *section, value string) (err error) {
	oldID, rest, ok := strings.Cut(value, "..")
	if !ok || strings.Contains(oldID, ".") {
		return nil
	}
	newID, mode, hasMode := strings.Cut(rest, " ")
	s.oldID = oldID
	s.newID = strings.TrimSuffix(newID, "\n")
	if hasMode {
		s.oldMode, err = p.parseMode(s, mode)
	}
	return err
}

// parsePlainHeader reads the "---" and "+++" lines of a diff that has no extended header.
func (p *parser) parsePlainHeader(s *section) error {
	var sides [2]string
	for i := range sides {
		line, err := p.headerLine(s)
		if err != nil {
			return err
		}
		sides[i] = line[len("--- "):]
		p.next()
	}
	before, after := sides[0], sides[1]
	if name := parsePlainName(after, 0); name != "" && !strings.Contains(name, "/") {
		p.strip = 0
	}
	oldName := parsePlainName(before, p.strip)
	newName := parsePlainName(after, p.strip)
	// Of "file" and "file.new", the shorter is the one to change.
	name := cmp.Or(newName, oldName)
	if oldName != "" && strings.HasPrefix(newName, oldName) && !strings.HasPrefix(after, `"`) {
		name = oldName
	}
	switch {
	case isDevNull(before):
		s.creates = true
		s.newPath = newName
	case isDevNull(after):
		s.deletes = true
		s.oldPath = oldName
	case isDatedAtEpoch(before):
		s.creates = true
		s.newPath = name
	case isDatedAtEpoch(after):
		s.deletes = true
		s.oldPath = name
	default:
		s.oldPath = name
		s.newPath = name
	}
	if s.path() == "" {
		return p.malformed(s, `the "---" and "+++" lines before it do not name a file in the form "a/PATH"`)
	}
	return nil
}

// isDatedAtEpoch reports whether a header's line has the time by which "diff -N" marks an absent file.
func isDatedAtEpoch(value string) bool {
	stamp := value[strings.LastIndexByte(value, '\t')+1:]
	for _, layout := range []string{"2006-01-02 15:04:05 -0700\n", "2006-01-02 15:04:05 -07:00\n"} {
		if when, err := time.Parse(layout, stamp); err == nil {
			return when.Equal(time.Unix(0, 0))
		}
	}
	return false
}
