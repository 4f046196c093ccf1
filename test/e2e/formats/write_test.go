package formats

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

var newSet = flag.String("write", "", "keep the fixtures that this version writes, in testdata/`SET`")

// TestWrite makes fixtures with the current program, and checks that they open. Without -write it
// throws them away, and only shows that the next release will be able to add its set.
func TestWrite(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if *newSet != "" {
		dir = filepath.Join("testdata", *newSet)
	}
	for _, k := range []kind{embedded, bucket, tier} {
		t.Run(string(k), func(t *testing.T) {
			s := &site{t: t, kind: k, dir: t.TempDir()}
			data, err := json.MarshalIndent(s.write(), "", " ")
			must(t, err)
			must(t, os.WriteFile(filepath.Join(s.dir, "expected.json"), data, 0o644))
			fixture := filepath.Join(dir, string(k)+".zip")
			saveFixture(t, s.dir, fixture)
			expectOpensWhole(t, fixture, manifest.NewestVersion)
		})
	}
}

// write lets a store be copied in, served, stopped, served again and killed.
func (s *site) write() expected {
	var direct s3test.Bucket
	var proxy *s3test.Proxy
	if s.kind != embedded {
		direct = s3test.MinIO(s.t).Bucket(s.t)
		proxy = s3test.NewProxy(s.t, direct)
		s.bucket = proxy.Bucket
	}
	a := s.seed()
	if s.kind == tier {
		s.startBookies()
		a.Ledgers = map[string]string{s.writeLedger("one\n\nthree"): "one\n\nthree"}
		s.ledger("delete", s.writeLedger("deleted"))
	}
	a.server = s.serve(a.AdminToken, "--webhook-allow", "loopback",
		"--ssh-host-key", harness.NewKey(s.t).File, "--ssh-host-key", harness.NewKeyOfType(s.t, ssh.KeyAlgoECDSA256).File)
	a.fill()
	a.server.Stop()

	a.server = s.serve(a.AdminToken, "--no-webhooks")
	if s.kind == bucket {
		a.contend(proxy, direct)
	}
	a.token(http.StatusOK)
	a.push("after a restart")
	if s.kind == tier {
		proxy.Answer(s3test.Always, s3test.Create, http.StatusServiceUnavailable, "SlowDown") // No drain gets past its first step.
	}
	a.push("just before the crash")
	a.record()
	a.server.Kill()
	harness.KillAll(s.bookies...)
	if s.kind != embedded {
		download(s.t, s.bucket, filepath.Join(s.dir, "bucket"))
	}
	return a.expected
}

// seed sets the retention period to "forever", so that no fixture's history ever expires.
func (s *site) seed() *fixtureWriter {
	source := harness.Start(s.t, harness.Options{OwnToken: true, Args: []string{"--retain", "forever"}})
	a := newFixtureWriter(s.t, source)
	source.Stop()
	store, env := s.location()
	succeeds(s.t, harness.Refkeeper(s.t, env, "store", "copy", source.Options.Store, store, "--cache", s.t.TempDir()))
	return a
}

func (s *site) writeLedger(lines string) (name string) {
	writer := harness.Launch(s.t, s.bucket.Env(), harness.Binary(s.t), "ledger", "write", "--store", s.bucket.URL())
	_, err := writer.Stdin.Write([]byte(lines))
	must(s.t, err)
	must(s.t, writer.Stdin.Close())
	succeeds(s.t, writer.Wait())
	return writer.Await(regexp.MustCompile(`^(\S+)\n`))
}

// contend lets another node win twice over a push, whose node then asks for a turn.
func (a *fixtureWriter) contend(proxy *s3test.Proxy, direct s3test.Bucket) {
	rival := harness.Start(a.t, harness.Options{Store: direct.URL(), Env: direct.Env(), Args: []string{"--no-webhooks"}})
	var swaps atomic.Int64
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/pointer") && swaps.Add(1) <= 2 {
			rule := fmt.Appendf(nil, `{"ref":"release/%d"}`, swaps.Load())
			_, _ = rival.Try(harness.Request{Path: "/api/v1/repos/" + app + "/rules", Header: http.Header{"Content-Type": {"application/json"}}, Body: rule})
		}
		next.ServeHTTP(w, r)
	})
	a.push("contended")
	harness.Eventually(a.t, func() error {
		if !strings.Contains(string(a.server.Get("/api/v1/store/records").Body), "/turns") {
			return errors.New("no node asked for a turn")
		}
		return nil
	})
	rival.Stop()
}

func (a *fixtureWriter) record() {
	paths := append([]string{"/api/v1/repos", "/api/v1/tokens", "/api/v1/keys"}, a.lfsPaths...)
	for _, r := range a.Repositories {
		for _, route := range []string{"", "/refs?limit=1000", "/log?limit=1000", "/events?wait=0", "/rules", "/webhooks"} {
			paths = append(paths, "/api/v1/repos/"+r.Name+route)
		}
		paths = append(paths, lfsPath(r.Name, "/locks"))
	}
	for _, path := range paths {
		a.Answers[path] = ask(a.t, a.server.Client, path)
		if a.Answers[path].Status >= http.StatusInternalServerError {
			a.t.Fatalf("%s: %+v", path, a.Answers[path])
		}
	}
	for _, route := range []string{"/store/values", "/store/records"} {
		for line := range strings.Lines(string(a.server.Get("/api/v1" + route).Body)) {
			if listed := harness.Decode[api.Listed](a.t, line); !listed.End {
				a.Keys = append(a.Keys, listed.Key)
			}
		}
	}
	a.HostKey = a.server.HostKeyFingerprint()
}
