package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// packReader lists the objects of fetched packs. It holds the sample, which has
// the bases that a thin pack lacks.
type packReader struct {
	t   *testing.T
	git harness.Git
}

func newPackReader(t *testing.T, s sample) packReader {
	git := harness.NewGit(t, 2).Init(s.format, "--bare")
	git.Pipe(s.push().Pack, "index-pack", "--stdin")
	return packReader{t, git}
}

// ids lists a pack's objects in order of id, with the bases that it lacked.
func (p packReader) ids(pack []byte) []string {
	p.t.Helper()
	if len(pack) == 0 {
		return nil
	}
	name := strings.TrimPrefix(p.git.Pipe(pack, "index-pack", "--stdin", "--fix-thin"), "pack\t")
	index, err := os.ReadFile(filepath.Join(p.git.Dir, "objects/pack/pack-"+name+".idx"))
	must(p.t, err)
	ids := []string{}
	for line := range strings.Lines(p.git.Pipe(index, "show-index")) {
		ids = append(ids, strings.Fields(line)[1])
	}
	return ids
}

func (p packReader) compare(what string, got, wanted harness.Answer) {
	p.t.Helper()
	equal(p.t, what+": errors", got.Err+got.Fatal, "")
	equalLines(p.t, what, got.ComparableLines(), wanted.ComparableLines())
	if !bytes.Equal(got.Data, wanted.Data) {
		equalLines(p.t, what+": objects", p.ids(got.Data), p.ids(wanted.Data))
	}
}

func TestVersion2FetchesMatchStockGit(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		s, ours, stock := sampleOnBoth(t, f)
		packs, tip, unknown := newPackReader(t, s), want(s.tip().ID), s.absent.ID
		for what, arguments := range map[string][]string{
			"done":                        {tip, have(s.main[1].ID), "done"},
			"no haves":                    {tip},
			"no wants":                    {have(s.main[1].ID)},
			"no wants, waiting":           {"wait-for-done", have(s.main[1].ID)},
			"nothing in common":           {tip, have(unknown)},
			"ready":                       {tip, have(unknown), have(s.main[2].ID)},
			"one want is not reached":     {tip, want(s.main[0].ID), have(s.main[2].ID)},
			"waiting for done":            {"wait-for-done", tip, have(s.main[2].ID)},
			"an empty pack":               {tip, have(s.tip().ID), "done"},
			"a repeated want":             {tip, tip, "done"},
			"wants of every type":         {want(s.main[0].ID), want(s.main[2].tree.ID), want(s.tip().blob.ID), want(s.blobTag.ID), "done"},
			"tags follow":                 {"include-tag", tip, "done"},
			"tags of what is not sent":    {"include-tag", tip, have(s.main[1].ID), "done"},
			"the tips only":               {tip, want(s.side.ID), "deepen 1", "done"},
			"deepen after negotiation":    {tip, "deepen 1", have(s.main[2].ID)},
			"shallow cuts the haves":      {want(s.side.ID), shallow(s.tip().ID), have(s.tip().ID), "done"},
			"a shallow client catches up": {tip, shallow(s.main[1].ID), have(s.main[1].ID)},
			"a shallow commit never sent": {tip, shallow(s.main[2].ID), shallow(s.main[0].ID), have(s.main[0].ID), "done"},
			"not HEAD":                    {want(s.side.ID), "deepen-not HEAD", "done"},
			"a filter in a branch's file": {tip, "filter sparse:oid=main:file", "done"},
			"two branches catch up":       {tip, want(s.side.ID), have(s.main[1].ID), have(s.main[0].ID)},
			"tags follow an increment":    {"include-tag", tip, have(s.main[0].ID)},
			"an unknown shallow commit":   {tip, shallow(unknown), "deepen 2", "done"},
			"deepen":                      {tip, shallow(s.tip().ID), have(s.tip().ID), "deepen 2", "done"},
			"deepen relative":             {tip, shallow(s.main[2].ID), have(s.tip().ID), "deepen 1", "deepen-relative", "done"},
			"unshallow":                   {tip, shallow(s.main[2].ID), have(s.tip().ID), "deepen 2147483647", "done"},
			"since":                       {tip, fmt.Sprint("deepen-since ", s.main[2].date), "done"},
			"not a branch":                {tip, "deepen-not side", "done"},
			"not a tag":                   {tip, "deepen-not refs/tags/v1", "done"},
			"no blobs":                    {tip, "filter blob:none", "done"},
			"a wanted blob is kept":       {tip, want(s.main[0].blob.ID), "filter blob:none", "done"},
			"a limit in k":                {tip, "filter blob:limit=1k", "done"},
			"a limit in m":                {tip, "filter blob:limit=1m", "done"},
			"a limit in g":                {tip, "filter blob:limit=1g", "done"},
			"no trees":                    {tip, "filter tree:0", "done"},
			"combined filters":            {tip, "filter combine:blob:none+tree:1", "done"},
		} {
			packs.compare(what, ours.Fetch(arguments...), stock.Fetch(arguments...))
		}
	})
}

func TestVersion0FetchesMatchStockGit(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		s, ours, stock := sampleOnBoth(t, f)
		const flush = harness.Flush
		packs, tip := newPackReader(t, s), want(s.tip().ID)+" multi_ack_detailed side-band-64k object-format="+string(f)
		for what, lines := range map[string][]string{
			"a clone":           {tip, want(s.side.ID), flush, "done"},
			"nothing in common": {tip, flush, have(s.absent.ID), flush},
			"ready":             {tip, flush, have(s.main[2].ID), flush},
			"no done":           {tip + " no-done", flush, have(s.main[2].ID), flush},
			"done":              {tip, flush, have(s.main[1].ID), "done"},
			"tags follow":       {tip + " include-tag", flush, "done"},
			"unadvertised":      {tip, want(s.side.blob.ID), flush, "done"},
			"only the boundary": {tip, "deepen 2", flush},
			"deepen relative":   {tip + " deepen-relative", shallow(s.main[2].ID), "deepen 1", flush, have(s.tip().ID), "done"},
			"not a branch":      {tip, "deepen-not side", flush, "done"},
			"no blobs":          {tip + " filter", "filter blob:none", flush, "done"},
		} {
			packs.compare(what, ours.Upload(0, lines...), stock.Upload(0, lines...))
		}
		packs.compare("an unknown have is left out", ours.Upload(0, tip, flush, have(s.absent.ID), have(s.main[2].ID), flush),
			stock.Upload(0, tip, flush, have(s.main[2].ID), flush))
		bare := ours.Do(ours.Request(harness.UploadPack, 0, harness.Packets(want(s.main[0].ID), flush, "done")))
		pack, _ := bytes.CutPrefix(bare.Body, harness.Packets("NAK"))
		equal(t, "objects sent without a sideband", len(packs.ids(pack)), len(objectsOf(s.main[0])))
	})
}

// The same request is answered from a cache, which must notice when the answer changes.
func TestARepeatedFetchFollowsTheRepository(t *testing.T) {
	eachFormat(t, func(t *testing.T, f object.Format) {
		s, ours, stock := sampleOnBoth(t, f)
		packs, later := newPackReader(t, s), s.side.next("later")
		compare := func() {
			for what, arguments := range map[string][]string{
				"tags":         {"include-tag", want(s.tip().ID), "done"},
				"deepen-not":   {want(s.tip().ID), "deepen-not side", "done"},
				"a later have": {want(s.tip().ID), have(later.ID)},
				"with done":    {want(s.tip().ID), have(later.ID), "done"},
			} {
				packs.compare(what, ours.Fetch(arguments...), stock.Fetch(arguments...))
			}
		}
		compare()
		isHidden(t, ours, later.ID)
		tag := gittest.Tag(f, "v2", s.tip().Object)
		change := push(gittest.Pack(f, append(objectsOf(later), tag)...),
			create("refs/tags/v2", tag.ID), create("refs/heads/later", later.ID), move("refs/heads/side", s.side.ID, s.main[2].ID))
		ours.MustPush(change)
		stock.MustPush(change)
		compare()
		packs.compare("a want that has arrived", ours.Fetch(want(later.ID), "done"), stock.Fetch(want(later.ID), "done"))
	})
}
