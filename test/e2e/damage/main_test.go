// Package damage removes and corrupts what a store holds, and repairs it as an operator would. See
// docs/operate/damage.md.
package damage

import (
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.MainWithoutRaceDetector(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run returns the output, trimmed, of a command that must succeed.
func run(t *testing.T, server *harness.Server, args ...string) string {
	t.Helper()
	return strings.TrimSpace(harness.Succeeds(t, server.Command(args...)))
}

// fails returns all that a command, which must fail, printed.
func fails(t *testing.T, result harness.Result) string {
	t.Helper()
	if result.Code != 1 {
		t.Fatalf("want exit status 1: %v", result)
	}
	return result.Stdout + result.Stderr
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
