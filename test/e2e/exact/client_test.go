package exact

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// origin is every client's URL for the server. Each command maps it to Refkeeper or to stock git.
const origin = "origin:"

// A client is a bare repository in one state. Requests run in copies, so the state can be used again.
type client struct {
	state
	// dir is empty before a clone.
	dir string
	// filter is empty unless the client is partial.
	filter string
	// commands are those that led to the state.
	commands []string
}

// A request is a git command that fetches.
type request struct {
	args       []string
	version    int
	overSSH    bool
	noOfsDelta bool
	// lazy lets the command start a fetch for an object that it misses. No fetch may start another one,
	// because git would quietly get the base of a thin delta that the server had no right to send.
	lazy bool
	// cases name what the request covers.
	cases []string
}

func (r *request) add(args ...string) { r.args = append(r.args, args...) }

// cover adds an option, and counts it as a case.
func (r *request) cover(option string) {
	name, _, _ := strings.Cut(option, "=")
	r.add(option)
	r.cases = append(r.cases, name)
}

func (r request) commandLine() []string {
	config := []string{"-c", fmt.Sprint("protocol.version=", r.version), "-c", "fetch.unpackLimit=1"}
	if r.noOfsDelta {
		config = append(config, "-c", "repack.useDeltaBaseOffset=false")
	}
	return slices.Concat(config, r.args)
}

// An outcome is the result of one request to one server.
type outcome struct {
	client
	result harness.Result
	wants  idSet
}

// A runner runs requests in directories below its own.
type runner struct {
	t      *testing.T
	git    harness.Git
	format object.Format
	dir    string
	// execPath holds a "git" that forbids lazy fetches. A lazy command starts its fetch through that.
	execPath string
}

func newRunner(t *testing.T, f object.Format, env ...string) runner {
	const noLazyFetch = `unset GIT_EXEC_PATH; PATH=${PATH#*:}; export GIT_NO_LAZY_FETCH=1; exec git "$@"`
	return runner{
		t: t, git: harness.NewGit(t, 2).With(env...), format: f, dir: t.ArtifactDir(),
		execPath: filepath.Dir(harness.Script(t, "git", noLazyFetch)),
	}
}

var wantLine = regexp.MustCompile(`> want ([0-9a-f]+)`)

// run sends a request from a copy of a client to the server at url.
func (x runner) run(from client, r request, url string) outcome {
	dir, err := os.MkdirTemp(x.dir, "client-")
	must(x.t, err)
	if from.dir != "" {
		must(x.t, os.CopyFS(dir, os.DirFS(from.dir)))
	}
	trace := dir + ".packets"
	git := x.git.With("GIT_TRACE_PACKET="+trace, fmt.Sprint("GIT_NO_LAZY_FETCH=", !r.lazy),
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+url+".insteadOf", "GIT_CONFIG_VALUE_0="+origin)
	if r.lazy {
		git = git.With("GIT_EXEC_PATH=" + x.execPath)
	}
	git.Dir = dir
	args := r.commandLine()
	if r.args[0] == "fetch-pack" { // It does not rewrite URLs.
		args[slices.Index(args, origin)] = url
	}
	o := outcome{wants: idSet{}}
	o.result = git.Try(args...)
	o.client = client{
		state: readState(x.t, x.format, dir), dir: dir,
		filter:   from.filter,
		commands: slices.Clone(from.commands),
	}
	for _, arg := range r.args {
		if filter, ok := strings.CutPrefix(arg, "--filter="); ok {
			o.filter = filter
		}
	}
	packets, err := os.ReadFile(trace)
	if !errors.Is(err, fs.ErrNotExist) {
		must(x.t, err)
	}
	for _, match := range wantLine.FindAllSubmatch(packets, -1) {
		o.wants[parseID(x.t, string(match[1]))] = true
	}
	return o
}

// fsck checks that a client's refs are connected.
func (x runner) fsck(c client) harness.Result {
	return x.git.With("GIT_NO_LAZY_FETCH=1").Try("-C", c.dir, "fsck", "--connectivity-only", "--no-dangling")
}

// emptyClient returns a client that has fetched nothing.
func (x runner) emptyClient() client {
	dir := filepath.Join(x.dir, "empty")
	x.git.Init(x.format, "--bare", dir)
	x.git.Run("-C", dir, "config", "remote.origin.url", origin)
	return client{state: readState(x.t, x.format, dir), dir: dir, commands: []string{"git init --bare"}}
}

// stockServer makes a bare repository for "git upload-pack" to serve, and returns its path. It will have
// neither a bitmap nor a commit graph. It looks for no deltas, because stock git may choose a base that
// a partial client lacks.
func (x runner) stockServer(name string) string {
	dir := filepath.Join(x.dir, name)
	x.git.Init(x.format, "--bare", dir)
	config, err := os.ReadFile(filepath.Join(dir, "config"))
	must(x.t, err)
	must(x.t, os.WriteFile(filepath.Join(dir, "config"), append(config, stockConfig...), 0o600))
	return dir
}

const stockConfig = `[core]
	commitGraph = false
	fsync = none
[pack]
	useBitmaps = false
	window = 0
[repack]
	writeBitmaps = false
	updateServerInfo = false
[receive]
	autoGC = false
	unpackLimit = 1
[uploadpack]
	allowAnySHA1InWant = true
	allowFilter = true
`
