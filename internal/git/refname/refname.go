// Package refname holds Git's rules for the names of refs. Names are bytes, not
// UTF-8, and letter case matters.
package refname

import (
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// The namespaces that Git gives a meaning.
const (
	Branches = "refs/heads/"
	Tags     = "refs/tags/"
)

// Landings is the namespace to which a client pushes a change that the server is to land on a branch.
const Landings = "refs/land/"

// MaxSize keeps every line that carries two names within one packet.
const MaxSize = 4096

// A client keeps a ref in a file of that name, so a ref that is created or moved has lower limits.
const (
	// maxPartSize leaves room for ".lock" in a file name of 255 bytes.
	maxPartSize = 250
	// maxNewSize leaves about 100 of the 1,024 bytes that a path may have on macOS for the
	// clone's directory, after ".git/logs/refs/remotes/origin/" takes the place of "refs/heads/".
	maxNewSize = 900
)

// ErrInvalid means that a name breaks a rule.
var ErrInvalid = fault.New(fault.BadRequest, "invalid ref name")

// Check accepts the names that a ref may be created or moved under.
func Check(name string) error {
	if err := CheckSyntax(name); err != nil {
		return err
	}
	if strings.Count(name, "/") < 2 {
		return fmt.Errorf("%w: it needs two parts after refs/, as in refs/heads/main", ErrInvalid)
	}
	if len(name) > maxNewSize {
		return fmt.Errorf("%w: it is longer than %d bytes, so some clients could not store it", ErrInvalid, maxNewSize)
	}
	for part := range strings.SplitSeq(name, "/") {
		if len(part) > maxPartSize {
			return fmt.Errorf("%w: a part of it is longer than %d bytes, so clients could not store it", ErrInvalid, maxPartSize)
		}
	}
	return nil
}

// CheckSyntax accepts the names that a ref may be deleted under. Like Git, it does not require two
// parts after refs/. Nor does it apply the lower limits on length.
func CheckSyntax(name string) error {
	if problem := syntaxProblem(name); problem != "" {
		return fmt.Errorf("%w: %s", ErrInvalid, problem)
	}
	return nil
}

// syntaxProblem says which of Git's rules a name breaks, or returns "".
func syntaxProblem(name string) string {
	switch {
	case len(name) > MaxSize:
		return fmt.Sprintf("it is longer than %d bytes", MaxSize)
	case !strings.HasPrefix(name, "refs/"):
		return "it must begin with refs/"
	case strings.Contains(name, ".."), strings.Contains(name, "@{"):
		return `it may not contain ".." or "@{"`
	case strings.ContainsFunc(name, isForbidden):
		return `it may not contain a space, a control character or any of ~^:?*[\`
	case strings.HasSuffix(name, "."):
		return "it may not end with a dot"
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return `no part of it may be empty, begin with a dot or end with ".lock"`
		}
	}
	return ""
}

func isForbidden(r rune) bool {
	return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r)
}

// Trim removes the white space around a typed name or revision. Unlike strings.TrimSpace, it
// leaves the spaces beyond ASCII, such as U+3000, since a name may begin or end with one.
func Trim(typed string) string {
	return strings.Trim(typed, " \t\n\v\f\r")
}

// IsBranch reports whether name is the full name of a branch.
func IsBranch(name string) bool {
	return strings.HasPrefix(name, Branches)
}

// Branch returns the full name of a branch given with or without refs/heads/.
func Branch(name string) string {
	return Branches + strings.TrimPrefix(name, Branches)
}

// Candidates lists the full names that a name typed by a user may stand for,
// best first.
func Candidates(name string) []string {
	if strings.HasPrefix(name, "refs/") {
		return []string{name}
	}
	if hasHeadsOrTagsPrefix(name) {
		return []string{"refs/" + name, Branches + name, Tags + name}
	}
	return []string{Branches + name, Tags + name, "refs/" + name}
}

// hasHeadsOrTagsPrefix reports whether name is a branch's or a tag's full name without refs/.
func hasHeadsOrTagsPrefix(name string) bool {
	return strings.HasPrefix("refs/"+name, Branches) || strings.HasPrefix("refs/"+name, Tags)
}

// ParsePattern reads a pattern of refs, in which "*" stands for any text. A pattern that
// does not begin with refs/, heads/ or tags/ matches branches, except that "*" alone matches
// all refs. A comma is refused: a list, taken for one name, would match nothing.
func ParsePattern(text string) (string, error) {
	pattern := Trim(text)
	switch {
	case strings.Contains(pattern, ","):
		return "", fmt.Errorf(`%w: %.200q has a comma: give each pattern by itself, and write "*" for a comma in a name`, ErrInvalid, text)
	case pattern == "*", hasHeadsOrTagsPrefix(pattern):
		pattern = "refs/" + pattern
	case !strings.HasPrefix(pattern, "refs/"):
		pattern = Branches + pattern
	}
	if problem := syntaxProblem(strings.ReplaceAll(pattern, "*", "x")); problem != "" {
		return "", fmt.Errorf(`%w: %.200q is not a valid ref pattern (only "*" is special): %s`, ErrInvalid, text, problem)
	}
	return pattern, nil
}

// Revision returns a name that is read as the given ref, whatever other refs exist. It shortens only the names
// of branches, and not those that could be taken for an object id of the given format.
func Revision(format object.Format, ref string) string {
	name, ok := strings.CutPrefix(ref, Branches)
	if ok && MayBeShort(format, name) && Candidates(name)[0] == ref && name != "HEAD" && name != "@" {
		return name
	}
	return ref
}

// MayBeShort reports whether the first part of text is neither "refs" nor an object id.
func MayBeShort(format object.Format, text string) bool {
	first, _, _ := strings.Cut(text, "/")
	_, err := format.ParseID(first)
	return first != "refs" && err != nil
}
