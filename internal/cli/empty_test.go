package cli

import (
	"io"
	"strings"
	"testing"
)

func TestAnEmptyFlagIsRefused(t *testing.T) {
	t.Setenv("REFKEEPER_URL", "invalid://") // No command gets as far as a request.
	for _, line := range []string{
		"token create --repo a/b --access read --expires", "token create --repo a/b --access read --user",
		"token create --repo a/b --access write --ref main --ref", "key add file --repo a/b --access read --user",
		"repo protect a/b dev --allow", "repo commit a/b -m text --branch", "repo commit a/b -m text --parent",
		"repo gc a/b --retain", "repo undelete a/b --as", "repo cat a/b file --rev",
		"repo fork a/b a/c --expires", "repo ref prune a/b dev --older-than",
	} {
		for _, value := range []string{"", " "} {
			args := strings.Fields(line)
			want := args[len(args)-1] + " is empty"
			var stderr strings.Builder
			if code := Run(t.Context(), append(args, value), nil, io.Discard, &stderr); code != exitFailed || !strings.Contains(stderr.String(), want) {
				t.Errorf("%s %q: status %d, %s", line, value, code, &stderr)
			}
		}
	}
}
