package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FakeGit writes a shell script named git, and returns the variable that makes a
// server run it. In the script, $git is the real one.
func FakeGit(t testing.TB, script string) string {
	t.Helper()
	return "PATH=" + filepath.Dir(Script(t, "git", fmt.Sprintf("PATH='%s' git='%s'\n%s", os.Getenv("PATH"), realGit(t), script)))
}

// Script returns the path of a new shell script, which is alone in its directory.
func Script(t testing.TB, name, text string) string {
	t.Helper()
	dir := t.TempDir()
	// A child process writes the script. If this process had the file open while another test forked, running it
	// would fail with "text file busy".
	if result := run(dir, nil, strings.NewReader("#!/bin/sh\n"+text+"\n"), "sh", "-c", `cat >"$0" && chmod +x "$0"`, name); result.Code != 0 {
		t.Fatal(result)
	}
	return filepath.Join(dir, name)
}

// Gate makes a server's work as slow as a test needs, or makes it fail, by
// standing between the server and git. It starts open.
type Gate struct {
	t   testing.TB
	dir string
	// Env is the environment variable to start the server with.
	Env string
}

const gateScript = `gate='%s'
case "$*" in *index-pack* | diff-tree* | archive*)
	if [ -e "$gate/broken" ]; then
		"$git" "$@" | head -c "$(cat "$gate/broken")"
		exit 128
	fi
	while [ -e "$gate/closed" ]; do : >"$gate/reached"; sleep 0.02; done
esac
exec "$git" "$@"`

// NewGate returns an open gate.
func NewGate(t testing.TB) Gate {
	t.Helper()
	dir := t.TempDir()
	return Gate{t, dir, FakeGit(t, fmt.Sprintf(gateScript, dir))}
}

// Close blocks every git process that indexes a pack, or makes a diff or an archive.
func (g Gate) Close() { g.set("closed", "") }

// Break makes each such git process die after it has written size bytes.
func (g Gate) Break(size int) { g.set("broken", fmt.Sprint(size)) }

// Open undoes Close and Break.
func (g Gate) Open() {
	for _, name := range []string{"closed", "broken", "reached"} {
		_ = os.Remove(filepath.Join(g.dir, name)) // It may not be there.
	}
}

// AwaitArrival waits until a git process is blocked at the gate.
func (g Gate) AwaitArrival() {
	g.t.Helper()
	Eventually(g.t, func() error {
		_, err := os.Stat(filepath.Join(g.dir, "reached"))
		return err
	})
}

func (g Gate) set(name, content string) {
	if err := os.WriteFile(filepath.Join(g.dir, name), []byte(content), 0o644); err != nil {
		g.t.Fatal(err)
	}
}
