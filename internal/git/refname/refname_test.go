package refname

import (
	"errors"
	"testing"
)

func TestAShortNameMeansTheSameAsARefAndAsAPattern(t *testing.T) {
	for typed, want := range map[string]string{
		"main": "refs/heads/main", "heads/main": "refs/heads/main", "tags/v1": "refs/tags/v1",
		"tags": "refs/heads/tags", "refs/heads/tags/v1": "refs/heads/tags/v1",
	} {
		if pattern, err := ParsePattern(typed); err != nil || pattern != want || Candidates(typed)[0] != want {
			t.Errorf("%s: the pattern %s (%v) and the refs %v, want %s", typed, pattern, err, Candidates(typed), want)
		}
	}
}

func TestAListIsNoPattern(t *testing.T) {
	for _, typed := range []string{"main,dev", "refs/heads/a/*,refs/heads/b/*"} {
		if pattern, err := ParsePattern(typed); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %q, %v", typed, pattern, err)
		}
	}
}
