package bench

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// gitServer is a Git server under measurement.
type gitServer struct {
	name string
	// create returns the URL of a new, empty repository.
	create func() string
	// pack leaves a repository as one pack with a bitmap, and no work in the background.
	pack func(url string)
	// node is nil unless the server is Refkeeper.
	node *harness.Server
}

func refkeeper(b *testing.B) gitServer {
	s := harness.Start(b, harness.Options{Args: []string{"--ops-listen", "127.0.0.1:0"}})
	return gitServer{
		name: "Refkeeper",
		node: s,
		create: func() string {
			name := "bench/" + harness.UniqueName()
			command(b, s, "repo", "create", name)
			return remote(s, name).URL
		},
		pack: func(url string) { command(b, s, "repo", "compact", "--full", "bench/"+path.Base(url)) },
	}
}

// stockGit serves git behind a minimal HTTP handler: one process for each request. It allows filters, and
// otherwise has the default settings, except for those given as NAME=VALUE.
func stockGit(b *testing.B, settings ...string) gitServer {
	config := "'uploadpack.allowFilter=true'"
	for _, setting := range settings {
		config += " '" + setting + "'"
	}
	git := harness.NewGit(b, 2)
	report(b, "the baseline is %s, from %s", git.Run("version"), git.Run("--exec-path"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := runService(w, r, git.Dir, config); err != nil && r.Context().Err() == nil {
			b.Errorf("stock git: %s: %v", r.URL, err)
		}
	}))
	b.Cleanup(server.Close)
	return gitServer{
		name: "stock git",
		create: func() string {
			name := harness.UniqueName()
			git.Run("init", "--quiet", "--bare", "--initial-branch=main", name)
			return server.URL + "/" + name
		},
		pack: func(url string) { packWithBitmap(git, filepath.Join(git.Dir, path.Base(url))) },
	}
}

func packWithBitmap(git harness.Git, dir string) {
	git.Run("-C", dir, "repack", "-a", "-d", "--write-bitmap-index", "--quiet")
	git.Run("-C", dir, "pack-refs", "--all")
}

func runService(w http.ResponseWriter, r *http.Request, root, config string) (err error) {
	name, service, _ := strings.Cut(r.URL.Path[1:], "/")
	args, kind, version := []string{"--stateless-rpc", name}, "result", r.Header.Get("Git-Protocol")
	if service == "info/refs" {
		service, kind, args = r.URL.Query().Get("service"), "advertisement", append([]string{"--advertise-refs"}, args...)
	}
	w.Header().Set("Content-Type", "application/x-"+service+"-"+kind)
	if kind == "advertisement" && (version == "" || service == "git-receive-pack") {
		if _, err := w.Write(append(pktline.AppendLine(nil, "# service=", service), pktline.Flush...)); err != nil {
			return err
		}
	}
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
	}
	cmd := exec.CommandContext(r.Context(), "git", append([]string{strings.TrimPrefix(service, "git-")}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout = root, append(gittest.Env(root), "GIT_CONFIG_PARAMETERS="+config, "GIT_PROTOCOL="+version), body, w
	return cmd.Run()
}
