package ssh

import (
	"crypto/rand"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// overWindow is a size above SSH's window, so the sender blocks until the other side has read some data.
const overWindow = 2200 << 10

func randomData(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return string(data)
}

func TestFetch(t *testing.T) {
	t.Parallel()
	for version, f := range map[int]object.Format{0: object.SHA256, 2: object.SHA1} {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) {
			t.Parallel()
			u := newUser(t, start(t))
			u.server.Remote("team/app", f).Create()
			origin := u.publish(f, 40)
			full, shallow := u.clone(version, "team/app"), u.clone(version, "team/app.git/", "--depth=2")
			depth := func(want string, flags ...string) {
				t.Helper()
				shallow.Run(append([]string{"fetch"}, flags...)...)
				equal(t, fmt.Sprint("commits after fetch ", flags), shallow.Run("rev-list", "--count", "origin/main"), want)
			}
			depth("2")

			// The client has many commits of its own on top of those that it shares with the server.
			addCommits(full, "own", "main", 150)
			tip := origin.Commit("new", "text")
			origin.Run("tag", "--message=One", "v1")
			origin.Run("push", "origin", "main", "v1")
			fetched := full.With("GIT_TRACE_PACKET=1").Try("fetch", "--progress")
			harness.Succeeds(t, fetched)
			mentions(t, fetched.Stderr, "Total 4 ")
			equal(t, "spoke version 2", strings.Contains(fetched.Stderr, "< version 2"), version == 2)
			equal(t, "several rounds", strings.Count(fetched.Stderr, "NAK") > 1, true)
			equal(t, "the tag", full.Run("rev-parse", "v1^{}"), tip)

			depth("3")
			depth("6", "--deepen=3")
			depth("10", "--depth=10")
			depth("1", "--depth=1")
			depth("41", "--unshallow")
			shallow.Run("fsck", "--connectivity-only")
			fails(t, full.Try("fetch", "origin", strings.Repeat("1", 2*f.Size())), "not our ref")
			fails(t, full.Try("fetch", "--shallow-exclude=nothing", "origin"), "deepen-not")

			partial := u.clone(version, "team/app", "--filter=blob:none")
			equal(t, "a blob fetched on demand", partial.Run("show", "HEAD~40:dir/main"), "0")
		})
	}
}

// Git reads an error only once it has sent what it meant to send, and go-git reads any response only
// once it has closed its input.
func TestAClientCanFinishARequestThatWasAnswered(t *testing.T) {
	t.Parallel()
	u := newUser(t, start(t))
	author := u.publish(object.SHA1, 1)
	missing := strings.Repeat("1", 40)
	tip := author.Run("rev-parse", "HEAD")
	author.Run("push", "origin", "HEAD:refs/heads/old")
	for _, c := range []struct {
		line    string
		request []byte
		answer  string
	}{
		{"git-upload-pack team/app", harness.Packets("want "+tip+" side-band-64k", harness.Flush, "done"), "PACK"},
		{"git-receive-pack team/app", harness.Packets(tip+" "+strings.Repeat("0", 40)+" refs/heads/old\x00report-status", harness.Flush), "ok refs/heads/old"},
		{"git-upload-pack team/app", harness.Packets("want "+missing+" side-band-64k", harness.Flush), "not our ref"},
		{"git-receive-pack team/app", append(harness.Packets(strings.Repeat("0", 40)+" "+missing+" refs/heads/new\x00report-status", harness.Flush), "This is not a pack."...), "ng refs/heads/new"},
	} {
		session, err := u.dial().NewSession()
		check(t, err)
		in, err := session.StdinPipe()
		check(t, err)
		out, err := session.StdoutPipe()
		check(t, err)
		check(t, session.Start(c.line))
		_, err = in.Write(c.request)
		check(t, err)
		response, err := io.ReadAll(out)
		check(t, err)
		mentions(t, string(response), c.answer)
		_, err = in.Write(make([]byte, overWindow))
		check(t, err)
		check(t, in.Close())
	}
}

// A version 0 client chooses one of three ways to be acknowledged, and git only ever uses one.
func TestAcknowledgmentsAreThoseOfStockGit(t *testing.T) {
	t.Parallel()
	u := newUser(t, start(t))
	origin := u.publish(object.SHA1, 6)
	// No "have" line reaches this branch, so stock git never sends "ready". A shallow fetch does not get its
	// first file, which the client has from main, and which only stock git would send again.
	addCommits(origin, "apart", "", 3)
	addCommits(origin, "side", "main~5", 1)
	origin.Run("push", "origin", "apart", "side")
	ids := strings.Fields(origin.Run("rev-parse", "main", "apart", "main~3", "side"))
	unknown := "have " + strings.Repeat("1", 40)
	for _, mode := range []string{"", " multi_ack", " multi_ack_detailed"} {
		for _, rest := range [][]string{
			{harness.Flush, unknown, harness.Flush, "done"},
			{harness.Flush, unknown, harness.Flush, "have " + ids[2], unknown, harness.Flush, "have " + ids[3], "done"},
			{"deepen 2", harness.Flush, "have " + ids[3], harness.Flush, "done"},
		} {
			request := harness.Packets(slices.Concat([]string{"want " + ids[0] + " side-band-64k no-progress" + mode, "want " + ids[1]}, rest)...)
			got := afterAdvertisement(t, harness.Succeeds(t, u.Try(request, "git upload-pack '/team/app.git'")))
			want := afterAdvertisement(t, origin.With("GIT_PROTOCOL=").Pipe(request, "upload-pack", "."))
			equal(t, fmt.Sprintf("the answer to %q", request), got, want)
		}
	}
}

// afterAdvertisement returns the lines that follow the ref advertisement, and the pack's header, which
// counts its objects.
func afterAdvertisement(t *testing.T, output string) string {
	t.Helper()
	answer, err := harness.ParseAnswer([]byte(output))
	check(t, err)
	return fmt.Sprintf("%q %.12q", answer.ComparableLines()[slices.Index(answer.Lines, harness.Flush):], answer.Data)
}

func TestPush(t *testing.T) {
	t.Parallel()
	s := start(t, "--max-push-size", "2300KiB")
	u := newUser(t, s)
	g, remote := u.publish(object.SHA1, 2), s.Remote("team/app", object.SHA1)
	mentions(t, g.Try("push", "origin", "main").Stderr, "up-to-date")

	large := g.Commit("large", randomData(overWindow))
	g.Run("push", "--atomic", "--push-option=why", "origin", "main", "main:topic")
	g.Run("push", "origin", ":topic") // No pack follows, and the input stays open.
	equal(t, "refs", fmt.Sprint(remote.Refs()), fmt.Sprint(harness.Refs{"refs/heads/main": large}))
	entry := harness.Decode[api.Log](t, s.Get("/api/v1/repos/team/app/log").Body).Entries[1]
	equal(t, "the log", fmt.Sprintln(entry.User, entry.Credential, entry.Address, entry.PushOptions), fmt.Sprintln("ana", u.added.ID, "127.0.0.1", []string{"why"}))

	g.Commit("larger", randomData(3*overWindow))
	fails(t, g.Try("-c", "core.compression=0", "push", "origin", "main"), "--max-push-size")
	equal(t, "main", u.clone(2, "team/app").Run("rev-parse", "HEAD"), large)
}

func TestArchive(t *testing.T) {
	t.Parallel()
	u := newUser(t, start(t))
	g := u.publish(object.SHA1, 3)
	for _, args := range [][]string{
		{"HEAD"},
		{"--format=zip", "-9", "--prefix", "app/", "main", "dir"},
		{"--format=tar.gz", g.Run("rev-parse", "main~1")},
	} {
		equal(t, fmt.Sprint(args), g.Run(append([]string{"archive", "--remote=origin"}, args...)...), g.Run(append([]string{"archive"}, args...)...))
	}
	g.Commit("new", "text")
	g.Run("push", "origin", "main")
	equal(t, "after a push", g.Run("archive", "--remote=origin", "HEAD"), g.Run("archive", "HEAD"))
	fails(t, g.Try("archive", "--remote=origin", "nothing"), "nothing")
	fails(t, g.Try("archive", "--remote=origin", "--add-file=config", "HEAD"), `not "--add-file=config"`)
	fails(t, g.Try("archive", "--remote", u.server.SSHURL("team/missing"), "HEAD"), "repository not found")
}
