package salvage

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/lss"
	"github.com/refkeeper/refkeeper/internal/lss/disk"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/service/salvage"
	"github.com/refkeeper/refkeeper/internal/store/local"
	"github.com/refkeeper/refkeeper/internal/store/local/localtest"
	"github.com/refkeeper/refkeeper/internal/store/record"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func expectRun(t *testing.T, r harness.Result, status int, phrases ...string) {
	t.Helper()
	if r.Code != status || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(r.Stdout+r.Stderr, p) }) {
		t.Fatalf("want status %d and %q, got %v", status, phrases, r)
	}
}

// salvage runs the command twice, for its text and for its JSON, and returns the second copy.
func (s *site) salvage(status int, phrases ...string) (dst string, report salvage.Report) {
	s.t.Helper()
	expectRun(s.t, harness.Refkeeper(s.t, nil, "store", "copy", "--salvage", s.dir, s.t.TempDir()), status, phrases...)
	dst = s.t.TempDir()
	result := harness.Refkeeper(s.t, nil, "store", "copy", "--salvage", s.dir, dst, "--json")
	expectRun(s.t, result, status)
	return dst, harness.Decode[salvage.Report](s.t, result.Stdout)
}

// named returns the names under a prefix that could not be saved, and that may be set back.
func named(r salvage.Report, prefix string) (lost, setBack []string) {
	for _, p := range r.Problems {
		lost = append(lost, p.Name)
	}
	for _, s := range r.Setbacks {
		setBack = append(setBack, s.Name)
	}
	other := func(name string) bool { return !strings.HasPrefix(name, prefix) }
	return slices.DeleteFunc(lost, other), slices.DeleteFunc(setBack, other)
}

func expectNamed(t *testing.T, r salvage.Report, prefix string, wantLost, wantSetBack []string) {
	t.Helper()
	if lost, setBack := named(r, prefix); !slices.Equal(lost, wantLost) || !slices.Equal(setBack, wantSetBack) {
		t.Fatalf("want %q not saved and %q set back, got %+v", wantLost, wantSetBack, r)
	}
}

// expectServed starts a server on a copy, which must have all repositories but some as they were.
func (s *site) expectServed(dst string, except ...string) *harness.Server {
	s.t.Helper()
	server := harness.Start(s.t, harness.Options{Store: dst})
	s.expectRefs(server, except...)
	return server
}

func (s *site) expectRefs(server *harness.Server, except ...string) {
	s.t.Helper()
	for name, want := range s.refs {
		if slices.Contains(except, name) {
			continue
		}
		if got := server.Remote(name, format).Refs(); fmt.Sprint(got) != fmt.Sprint(want) {
			s.t.Errorf("%s has %v, want %v", name, got, want)
		}
	}
}

// makeReadOnly returns a description of every file in the directory.
func makeReadOnly(t *testing.T, dir string) string {
	var all strings.Builder
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		must(t, err)
		fmt.Fprintln(&all, path, info.ModTime())
		if !info.IsDir() {
			fmt.Fprintf(&all, "%x\n", sha256.Sum256(readFile(t, path)))
		}
		t.Cleanup(func() { must(t, os.Chmod(path, info.Mode())) })
		return os.Chmod(path, info.Mode()&^0o222)
	}))
	return all.String()
}

func TestOneWrongByteAtTheEndCostsNoneOfTwentyRepositories(t *testing.T) {
	t.Parallel()
	s := newSite(t, 20)
	expectRun(t, harness.Refkeeper(t, nil, "store", "copy", "--salvage", s.dir, t.TempDir()), 1, "in use by another process")
	s.Stop()
	// The last page that is written is a seal, and the one before belongs to the checkpoint.
	used := int64(len(bytes.TrimRight(readFile(t, storeFiles(t, s.dir)[0]), "\x00")))
	disktest.FlipBit(t, disk.Dir(s.dir), lss.FileName, (used/disk.PageSize-1)*disk.PageSize+20)

	for _, args := range [][]string{
		{"serve", "--store", s.dir, "--listen", "127.0.0.1:0"},
		{"store", "copy", s.dir, t.TempDir()},
		{"store", "inspect", s.dir},
		{"doctor", "--store", s.dir},
	} {
		expectRun(t, harness.Refkeeper(t, nil, args...), 1, "refkeeper store copy --salvage "+s.dir+" DST")
	}

	before := makeReadOnly(t, s.dir)
	dst, _ := s.salvage(0, "Repositories: 20", "Nothing was lost or set back")
	if makeReadOnly(t, s.dir) != before {
		t.Error("the salvage changed its source")
	}
	server := s.expectServed(dst)
	harness.Succeeds(t, server.Command("repo", "check", "--all"))
	harness.NewGit(t, 2).Clone(server.Remote(nameOf(0), format), "--mirror").Run("fsck")
}

func TestADamagedPointerIsNamedAndNeverGoesBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, 20)
	s.Kill()
	victim := nameOf(7)
	disktest.FlipBit(t, disk.Dir(s.dir), lss.FileName, s.newestRecord(s.pointerKey(victim))+20) // In its id.
	dst, report := s.salvage(1, "Not copied: "+victim, "refkeeper repo repair")
	expectNamed(t, report, "", []string{victim}, nil)
	server := s.expectServed(dst, victim)
	if server.Remote(victim, format).Advertise(harness.UploadPack, 0).Status == 200 {
		t.Errorf("%s is served without its pointer", victim)
	}
	expectRun(t, server.Command("repo", "create", victim), 1, "refkeeper repo repair")
	expectRun(t, server.Command("repo", "check", "--all"), 1, victim)
	s.followAdvice(server)
}

// followAdvice requires that the repair which a salvage advises brings back every ref.
func (s *site) followAdvice(server *harness.Server) {
	s.t.Helper()
	expectRun(s.t, server.Command("repo", "repair", "--all", "--yes"), 0, "repaired")
	expectRun(s.t, server.Command("repo", "check", "--all"), 0)
	s.expectRefs(server)
}

func TestAForkWithADamagedPointerKeepsWhatItPins(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	const fork = "team/fork"
	harness.Succeeds(t, s.Command("repo", "fork", nameOf(0), fork))
	s.refs[fork] = s.refs[nameOf(0)]
	s.push(fork, 100)
	s.push(nameOf(0), 100)
	s.Stop()
	localtest.Corrupt(t, s.dir, s.pointerKey(fork), true)
	dst, _ := s.salvage(1, "Not copied: "+fork)
	server := s.expectServed(dst, fork)
	harness.Succeeds(t, server.Command("repo", "compact", nameOf(0), "--full"))
	harness.Succeeds(t, server.Command("repo", "gc", nameOf(0), "--retain", "0s", "--yes"))
	s.followAdvice(server)
}

func TestALostRecordIsTracedByItsManifest(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	s.Kill()
	key := s.pointerKey(nameOf(1))
	s.overwrite(s.newestRecord(key), make([]byte, len(key)))
	dst, report := s.salvage(1, "reads as change 1, but change 2 is stored", "refkeeper repo repair --all")
	expectNamed(t, report, "team/", []string{nameOf(1)}, nil)
	s.followAdvice(s.expectServed(dst, nameOf(1)))
}

func TestAGapPutsInDoubtOnlyWhatWasNotWrittenAfterIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, 4)
	token := s.addToken()
	s.push(nameOf(1), 100)
	s.push(nameOf(2), 100)
	s.push(nameOf(3), 100)
	s.Kill()
	s.overwrite(s.newestRecord(s.pointerKey(nameOf(1)))/disk.PageSize*disk.PageSize, make([]byte, disk.PageSize))
	dst, report := s.salvage(1, "Gap: log unit", "May be set back: "+nameOf(1)+": unknown")
	expectNamed(t, report, "team/", nil, []string{nameOf(0), nameOf(1)})
	expectNamed(t, report, "access/tokens/", nil, []string{"access/tokens/" + token.ID})
	s.expectServed(dst, nameOf(1))
}

func TestALostNameIsToldFromTheManifest(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	harness.Succeeds(t, s.Command("repo", "delete", nameOf(1), "--yes"))
	s.Kill()
	s.overwrite(s.newestRecord("names/"+nameOf(1)), make([]byte, 8))
	s.salvage(1, fmt.Sprintf("May be set back: %s (%s): its name is lost", nameOf(1), s.ids[nameOf(1)]))
}

func TestLostFormatStopsNothingAndAWitnessNamesALostKey(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.Stop()
	for _, corrupt := range []func(testing.TB, string, string, bool){localtest.Corrupt, localtest.Remove} {
		corrupt(t, s.dir, "format", true)
		dst, _ := s.salvage(0, `"format" was lost or damaged, so the copy has format 2`)
		s.expectServed(dst)
	}

	t.Log("only a witness shows that the name existed")
	opened, err := local.Open(s.dir)
	must(t, err)
	must(t, record.Witness(t.Context(), opened, "names/"+nameOf(1)))
	must(t, opened.Close())
	localtest.Remove(t, s.dir, "names/"+nameOf(1), true)
	dst, _ := s.salvage(1, "Not copied: names/"+nameOf(1))
	s.followAdvice(s.expectServed(dst, nameOf(1)))
}

func TestWhatCannotBeSalvagedIsRefused(t *testing.T) {
	t.Parallel()
	empty, junk, dst := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "copy")
	must(t, os.WriteFile(filepath.Join(junk, lss.FileName), bytes.Repeat([]byte("junk"), 100_000), 0o600))
	for source, phrase := range map[string]string{empty: "no store in", junk: "restore a backup", "http://127.0.0.1:1": "only an embedded store"} {
		expectRun(t, harness.Refkeeper(t, nil, "store", "copy", "--salvage", source, dst), 1, phrase)
	}
	if _, err := os.Stat(dst); err == nil {
		t.Error("the destination was created")
	}
}
