package review

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/gate"
)

// These limit the texts of a report, in bytes.
const (
	maxName        = 100
	maxURL         = 1000
	maxDescription = 1000
	maxNote        = 4000
)

func invalid(format string, args ...any) error {
	return fault.Errorf(fault.BadRequest, "invalid request: "+format, args...)
}

// ParseCheckName returns the name of a check without the space around it. A name has no "=", which
// separates it from the user on the command line.
func ParseCheckName(typed string) (string, error) {
	name := strings.TrimSpace(typed)
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) || r == '=' }) {
		return "", invalid(`a check's name must be 1 to %d bytes of printable text without "=", but is %.120q`, maxName, typed)
	}
	return name, nil
}

func cleanCheck(typed manifest.Check) (check manifest.Check, err error) {
	if check.Name, err = ParseCheckName(typed.Name); err != nil {
		return check, err
	}
	if check.State, err = parseState(typed.State, gate.Pending, gate.Success, gate.Failure); err != nil {
		return check, err
	}
	if check.URL, err = parseURL(typed.URL); err != nil {
		return check, err
	}
	check.Description, err = parseText("description", typed.Description, maxDescription)
	return check, err
}

func cleanReview(typed manifest.Review, defaultBranch string) (review manifest.Review, err error) {
	if review.State, err = parseState(typed.State, gate.Approve, gate.Reject); err != nil {
		return review, err
	}
	if review.Note, err = parseText("note", typed.Note, maxNote); err != nil {
		return review, err
	}
	review.Target = refname.Candidates(cmp.Or(refname.Trim(typed.Target), defaultBranch))[0]
	return review, refname.Check(review.Target)
}

func parseState(typed string, states ...string) (string, error) {
	state := strings.ToLower(strings.TrimSpace(typed))
	if !slices.Contains(states, state) {
		return "", invalid("the state must be one of %s, not %.40q", strings.Join(states, ", "), typed)
	}
	return state, nil
}

func parseText(what, typed string, limit int) (string, error) {
	text := strings.TrimSpace(typed)
	switch {
	case len(text) > limit:
		return "", invalid("the %s has %d bytes, and may have %d", what, len(text), limit)
	case strings.ContainsRune(text, 0):
		return "", invalid("the %s contains a NUL character", what)
	}
	return text, nil
}

// parseURL accepts only what is safe as a link in a page.
func parseURL(typed string) (string, error) {
	text, err := parseText("URL", typed, maxURL)
	if err != nil || text == "" {
		return "", err
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", invalid("a check's URL must be an http or https address, not %.120q", typed)
	}
	return text, nil
}
