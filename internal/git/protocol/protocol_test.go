package protocol_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
)

// The answers are compared with stock git's in the end-to-end tests.

const (
	zero = "0000000000000000000000000000000000000000"
	one  = "1111111111111111111111111111111111111111"
)

func packets(lines ...string) (data []byte) {
	for _, line := range lines {
		if line == pktline.Flush || line == pktline.Delimiter {
			data = append(data, line...)
		} else {
			data = pktline.AppendLine(data, line)
		}
	}
	return data
}

func TestOnlyFetchesWithTheSameAnswerHaveTheSameDigest(t *testing.T) {
	digest := func(capabilities string, more ...string) [sha256.Size]byte {
		lines := slices.Concat([]string{"want " + one + " " + capabilities}, more, []string{pktline.Flush, "done"})
		fetch, err := protocol.ParseFetchV0(packets(lines...), object.SHA1)
		if err != nil {
			t.Fatal(err)
		}
		return fetch.Digest()
	}
	if digest("ofs-delta agent=git/2.39") != digest("agent=git/2.50 ofs-delta") {
		t.Error("the client's name changes the digest")
	}
	seen := map[[sha256.Size]byte]string{digest("agent=x"): "nothing"}
	note := func(what string, sum [sha256.Size]byte) {
		if other, ok := seen[sum]; ok {
			t.Errorf("%q has the digest of %q", what, other)
		}
		seen[sum] = what
	}
	for _, capability := range strings.Fields("ofs-delta thin-pack include-tag no-progress side-band side-band-64k multi_ack multi_ack_detailed no-done deepen-relative") {
		note(capability, digest(capability))
	}
	for _, line := range []string{
		"want " + one, "shallow " + one, "deepen 1", "deepen 2", "deepen-since 5", "deepen-not main",
		"filter blob:none", "filter blob:limit=0", "filter blob:limit=1k", "filter tree:0", "filter object:type=tag", "filter sparse:oid=main:x",
	} {
		note(line, digest("agent=x", line))
	}
}

func TestFiltersAreCombinedIntoTheStrictest(t *testing.T) {
	fetch, err := protocol.ParseFetch([]string{"filter combine:blob:limit=2K+tree:3+combine:blob:limit%3D1m%2Btree:2"}, object.SHA1)
	if err != nil {
		t.Fatal(err)
	}
	size, _ := fetch.Filter.BlobLimit()
	depth, _ := fetch.Filter.TreeDepth()
	if size != 2048 || depth != 2 {
		t.Errorf("the limits are %d bytes and the depth %d, want 2048 and 2", size, depth)
	}
	for _, bad := range []string{"", "blob:none=1", "blob:limit=", "blob:limit=-1", "blob:limit=1t", "tree:", "object:type=file", "sparse:oid=", "sparse:path=x", "combine:"} {
		if _, err := protocol.ParseFetch([]string{"filter " + bad}, object.SHA1); !errors.Is(err, protocol.ErrMalformed) {
			t.Errorf("the filter %q gives %v, want ErrMalformed", bad, err)
		}
	}
}

func TestPushOptionsAreBounded(t *testing.T) {
	options := slices.Repeat([]string{strings.Repeat("o", 60_000)}, 20)
	body := packets(slices.Concat([]string{zero + " " + one + " refs/heads/a\x00 push-options", pktline.Flush}, options, []string{pktline.Flush})...)
	if _, err := protocol.ReadPush(bytes.NewReader(body), 1); err == nil || !strings.Contains(err.Error(), "push options") {
		t.Errorf("got %v", err)
	}
}

func FuzzPush(f *testing.F) {
	f.Add(packets("shallow "+one, zero+" "+one+" refs/heads/a\x00 report-status push-options", one+" "+zero+" b", pktline.Flush, "x", pktline.Flush))
	f.Fuzz(func(t *testing.T, body []byte) {
		push, err := protocol.ReadPush(bytes.NewReader(body), 3)
		if err != nil {
			if !errors.Is(err, protocol.ErrMalformed) && !errors.Is(err, protocol.ErrTooLarge) {
				t.Fatalf("an error of no class: %v", err)
			}
			return
		}
		var report bytes.Buffer
		if err := push.WriteReport(&report, "", func(int) string { return "no" }, nil); err != nil {
			t.Fatal(err)
		}
		if got, want := countPackets(t, &report), len(push.Commands)+2; got != want {
			t.Fatalf("the report has %d packets, want %d", got, want)
		}
	})
}

func countPackets(t *testing.T, r io.Reader) (n int) {
	for packets := pktline.NewReader(r); ; n++ {
		if _, _, err := packets.Next(); errors.Is(err, io.EOF) {
			return n
		} else if err != nil {
			t.Fatal(err)
		}
	}
}

type noRefs struct{}

func (noRefs) Get(name string) object.Ref { return object.Ref{Name: name} }

func (noRefs) Scan(string) iter.Seq[object.Ref] { return slices.Values([]object.Ref{}) }

// Whatever a client sends, the answer is made of packets.
func FuzzFetch(f *testing.F) {
	f.Add(packets("want "+one+" include-tag agent=x", "shallow "+one, "deepen 1", pktline.Flush, "have "+one, "done"))
	f.Add(packets("command=fetch", "agent=x", pktline.Delimiter, "want "+one, "deepen-not main", "done", pktline.Flush))
	f.Add(packets("command=ls-refs", pktline.Delimiter, "ref-prefix refs/", "peel", pktline.Flush))
	parseV2 := func(body []byte, f object.Format) (*protocol.Fetch, error) {
		request, err := protocol.ParseRequest(body, f)
		if err != nil {
			return nil, err
		}
		if lsRefs, err := protocol.ParseLsRefs(request.Arguments); err == nil {
			_ = lsRefs.Answer(io.Discard, protocol.Listing{Format: f, Refs: noRefs{}})
		}
		return protocol.ParseFetch(request.Arguments, f)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, parse := range []func([]byte, object.Format) (*protocol.Fetch, error){protocol.ParseFetchV0, parseV2} {
			fetch, err := parse(body, object.SHA1)
			if err != nil {
				continue
			}
			answer := fetch.Preamble(fetch.AsksIfReady(), protocol.Boundary{Shallow: fetch.Wants})
			for reader := pktline.NewReader(bytes.NewReader(answer)); err == nil; {
				_, _, err = reader.Next()
			}
			if !errors.Is(err, io.EOF) {
				t.Fatalf("%q has the answer %q: %v", body, answer, err)
			}
		}
	})
}
