package auditlog

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/glob"
)

// The size of a filter in bytes, and how many bits each term sets. Up to 16 terms, about one test in 5,000 is a false
// positive. The largest filter leaves the last part of a key within the 255 characters that MinIO allows.
const (
	minFilterSize = 16
	maxFilterSize = 64
	bytesPerTerm  = 4
	bitsPerTerm   = 4
)

// filter is a Bloom filter of the users, repositories and owners that a segment's entries name. It is part of the
// segment's key, so one listing rules out a thousand segments.
type filter []byte

// A term is one of these prefixes, and a name in lower case.
const (
	userTerm  = "user:"
	repoTerm  = "repo:"
	ownerTerm = "owner:"
	// patternTerm stands for any pattern within one owner, and anyOwnerTerm for any pattern of owners.
	patternTerm  = "pattern:"
	anyOwnerTerm = "*"
)

func newFilter(entries []Entry) filter {
	terms := map[string]bool{}
	for _, entry := range entries {
		for _, user := range entry.users() {
			terms[userTerm+strings.ToLower(user)] = true
		}
		for _, pattern := range entry.repos() {
			for _, term := range termsOfRepo(pattern) {
				terms[term] = true
			}
		}
	}
	f := make(filter, min(max(bytesPerTerm*len(terms), minFilterSize), maxFilterSize))
	for term := range terms {
		for _, hash := range hashTerm(term) {
			index, mask := f.bit(hash)
			f[index] |= mask
		}
	}
	return f
}

// termsOfRepo returns the terms that an entry gets for a repository's name or a pattern.
func termsOfRepo(pattern string) []string {
	owner, name, _ := strings.Cut(pattern, "/")
	switch {
	case strings.Contains(owner, "*"):
		return []string{anyOwnerTerm}
	case strings.Contains(name, "*"):
		return []string{ownerTerm + owner, patternTerm + owner}
	}
	return []string{ownerTerm + owner, repoTerm + pattern}
}

// termsToFindRepo returns terms of which an entry has at least one, if it concerns a repository that matches pattern.
// It returns none if any entry may.
func termsToFindRepo(pattern string) []string {
	owner, name, _ := strings.Cut(pattern, "/")
	switch {
	case pattern == "", strings.Contains(owner, "*"):
		return nil
	case strings.Contains(name, "*"):
		return []string{ownerTerm + owner, anyOwnerTerm}
	}
	return []string{repoTerm + pattern, patternTerm + owner, anyOwnerTerm}
}

type hashedTerm [bitsPerTerm]uint32

func hashTerm(term string) (hashed hashedTerm) {
	sum := sha256.Sum256([]byte(term))
	for i := range hashed {
		hashed[i] = binary.BigEndian.Uint32(sum[4*i:])
	}
	return hashed
}

func (f filter) bit(hash uint32) (index uint32, mask byte) {
	return hash / 8 % uint32(len(f)), 1 << (hash % 8)
}

func (f filter) mayHave(term hashedTerm) bool {
	for _, hash := range term {
		if index, mask := f.bit(hash); f[index]&mask == 0 {
			return false
		}
	}
	return true
}

// selector selects the entries of a user and a pattern of repositories, either of which may be empty.
type selector struct {
	user, repo           string
	userTerms, repoTerms []hashedTerm
}

func newSelector(user, repo string) selector {
	s := selector{user: strings.ToLower(user), repo: strings.ToLower(repo)}
	if s.user != "" {
		s.userTerms = []hashedTerm{hashTerm(userTerm + s.user)}
	}
	for _, term := range termsToFindRepo(s.repo) {
		s.repoTerms = append(s.repoTerms, hashTerm(term))
	}
	return s
}

// mayMatch reports false only if no entry of the filter's segment matches.
func (s selector) mayMatch(f filter) bool {
	mayHaveAny := func(terms []hashedTerm) bool { return terms == nil || slices.ContainsFunc(terms, f.mayHave) }
	return mayHaveAny(s.userTerms) && mayHaveAny(s.repoTerms)
}

func (s selector) matches(e Entry) bool {
	isUser := func(user string) bool { return strings.ToLower(user) == s.user }
	isRepo := func(pattern string) bool { return patternsOverlap(s.repo, pattern) }
	return (s.user == "" || slices.ContainsFunc(e.users(), isUser)) && (s.repo == "" || slices.ContainsFunc(e.repos(), isRepo))
}

// patternsOverlap reports whether some OWNER/NAME matches both patterns.
func patternsOverlap(a, b string) bool {
	ownerA, nameA, _ := strings.Cut(a, "/")
	ownerB, nameB, _ := strings.Cut(b, "/")
	return partsOverlap(ownerA, ownerB) && partsOverlap(nameA, nameB)
}

// partsOverlap reports whether some text matches both patterns. If each has a wildcard, only their ends can conflict,
// since either wildcard can take whatever the other pattern has in between.
func partsOverlap(a, b string) bool {
	startA, _, wildA := strings.Cut(a, "*")
	startB, _, wildB := strings.Cut(b, "*")
	if !wildA || !wildB {
		return glob.Match(a, b) || glob.Match(b, a)
	}
	endA := a[strings.LastIndex(a, "*")+1:]
	endB := b[strings.LastIndex(b, "*")+1:]
	startsAgree := strings.HasPrefix(startA, startB) || strings.HasPrefix(startB, startA)
	return startsAgree && (strings.HasSuffix(endA, endB) || strings.HasSuffix(endB, endA))
}
