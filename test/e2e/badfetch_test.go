package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// isError requires an answer to be an ERR packet that holds phrase, and no pack.
func isError(t *testing.T, what string, answer harness.Answer, phrase string) {
	t.Helper()
	if answer.Err == "" || !strings.Contains(answer.Err, phrase) || len(answer.Data) > 0 {
		t.Errorf("%s: got %v, want an ERR with %q", what, answer, phrase)
	}
}

func TestMalformedCommandsGetAnError(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		r := harness.Shared(t).NewRemote(f)
		s := fill(r)
		const flush, delimiter = harness.Flush, harness.Delimiter
		format, tip := "object-format="+string(f), want(s.tip().ID)
		for cause, lines := range map[string][]string{
			"frobnicate":    r.CommandLines("frobnicate"),
			"object-info":   r.CommandLines("object-info", "size", "oid "+s.tip().ID.String()),
			"no command":    {format, flush},
			"second":        {"command=ls-refs", "command=fetch", format, flush},
			"telepathy":     {"command=ls-refs", format, "telepathy=1", flush},
			"sorted":        r.CommandLines("ls-refs", "sorted"),
			"hurry":         r.CommandLines("fetch", tip, "hurry", "done"),
			"want-ref":      r.CommandLines("fetch", "want-ref "+mainRef, "done"),
			"packfile-uris": r.CommandLines("fetch", tip, "packfile-uris https", "done"),
			"delimiter":     r.CommandLines("ls-refs", "peel", delimiter, "symrefs"),
			"format":        {"command=ls-refs", "object-format=" + string(otherFormat(f)), flush},
			"md5":           {"command=ls-refs", "object-format=md5", flush},
			"xyz":           r.CommandLines("fetch", "want xyz", "done"),
			"ends":          {"command=ls-refs", format, delimiter, "peel"},
		} {
			isError(t, cause, r.Upload(2, lines...), cause)
		}
		isError(t, "version 2 without its header", r.Upload(0, r.CommandLines("ls-refs")...), "")
		isError(t, "version 0 with a stray line", r.Upload(0, tip, flush, "hurry", "done"), "hurry")
	})
}

func otherFormat(f object.Format) object.Format {
	if f == object.SHA1 {
		return object.SHA256
	}
	return object.SHA1
}

func TestBrokenFramingGetsAnError(t *testing.T) {
	t.Parallel()
	r := harness.Shared(t).NewRemote(object.SHA1)
	fill(r)
	for _, body := range []string{"", "00", "zzzz", "0002", "0003", "-001", "0020short", "fff1" + strings.Repeat("x", 0xfff1-4)} {
		for _, version := range versions {
			answer := r.Answer(r.Do(r.Request(harness.UploadPack, version, []byte(body))))
			isError(t, fmt.Sprintf("v%d %.12q", version, body), answer, "malformed")
		}
	}
}

func TestImpossibleFetchesGetAnError(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		r := harness.Shared(t).NewRemote(f)
		s := fill(r)
		for cause, arguments := range map[string][]string{
			"upload-pack: not our ref " + s.absent.ID.String(): {want(s.absent.ID)},

			"deepen-since":        {"deepen 1", "deepen-since 1"},
			"deepen-not":          {"deepen 1", "deepen-not side"},
			"no commits selected": {fmt.Sprint("deepen-since ", s.tip().date+day)},
			"nowhere":             {"deepen-not nowhere"},
			"deepen":              {"deepen much"},
			"filter":              {"filter blob:some"},
		} {
			first := want(s.tip().ID)
			isError(t, "v2", r.Fetch(slices.Concat([]string{first}, arguments, []string{"done"})...), cause)
			first += " side-band-64k filter"
			isError(t, "v0", r.Upload(0, slices.Concat([]string{first}, arguments, []string{harness.Flush, "done"})...), cause)
		}
	})
}

func TestStockGitShowsWhyAFetchFailed(t *testing.T) {
	eachClient(t, func(t *testing.T, git harness.Git, r harness.Remote) {
		git = git.Init(r.Format)
		mentions(t, git.Fails("fetch", r.NewRemote(r.Format).GitURL()), "not found")
		s := fill(r)
		mentions(t, git.Fails("fetch", r.GitURL(), s.absent.ID.String()), "not our ref "+s.absent.ID.String())
		mentions(t, git.Fails("fetch", "--shallow-since=2030-01-01", r.GitURL(), "main"), "no commits selected")
	})
}

func TestObjectsOfOneRepositoryAreUnknownToAnother(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		secret, other := harness.Shared(t).NewRemote(f), harness.Shared(t).NewRemote(f)
		s := fill(secret)
		other.MustPush(s.absent.pushTo(mainRef))
		for _, o := range objectsOf(s.main[0]) {
			if answer := secret.Fetch(want(o.ID), "done"); len(answer.Data) == 0 { // This puts the object in every cache.
				t.Fatal(answer)
			}
			isHidden(t, other, o.ID)
		}
		acks := other.Fetch(want(s.absent.ID), have(s.tip().ID)).Lines
		equalLines(t, "negotiation", acks, []string{"acknowledgments", "NAK", harness.Flush})

		isRefused(t, other.Push(push(gittest.Pack(f), create("refs/heads/tip", s.tip().ID))), "missing")
		isRefused(t, other.Push(s.tip().next("child").pushTo("refs/heads/child")), "missing")
		stolen := gittest.Blob(f, string(s.tip().blob.Data)+"and more")
		isRefused(t, other.Push(push(gittest.RawPack(f, gittest.RefDelta(s.tip().blob, stolen)), create("refs/tags/delta", stolen.ID))))
	})
}

func TestAFailureInsideAPackIsReportedAndNotCached(t *testing.T) {
	t.Parallel()
	gate := harness.NewStoreGate(t)
	large, tip := harness.LargePush("main")
	_, r := gate.StartCold(harness.Options{}, large)
	gate.Damage(harness.LargePushSize / 2)
	for _, answer := range []harness.Answer{
		r.Fetch(want(tip.ID), "done"),
		r.Upload(0, want(tip.ID)+" side-band-64k", harness.Flush, "done"),
	} {
		if len(answer.Data) == 0 || answer.Fatal == "" {
			t.Errorf("want part of a pack and then an error on band 3, got %v", answer)
		}
	}
	harness.NewGit(t, 2).Fails("clone", "--mirror", r.GitURL())
	gate.Mend()
	if answer := r.Fetch(want(tip.ID), "done"); len(answer.Data) < harness.LargePushSize || answer.Fatal != "" {
		t.Errorf("once the store works again: %v", answer)
	}
	isIntact(t, r, harness.Refs{mainRef: tip.ID.String()})
}
