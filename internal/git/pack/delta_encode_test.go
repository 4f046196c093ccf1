package pack

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// roundTrip returns the delta from base to target, after checking it, or nil if there is none.
func roundTrip(t *testing.T, base, target []byte, limit int) []byte {
	t.Helper()
	encoded, ok := encodeDelta(base, target, limit)
	if !ok {
		return nil
	}
	d, err := parseDelta(encoded)
	check(t, err)
	got, err := d.apply(base)
	check(t, err)
	if !bytes.Equal(got, target) {
		t.Fatalf("the delta builds %.100q, want %.100q", got, target)
	}
	return encoded
}

func TestGitAppliesEncodedDeltasAndTheyAreSmall(t *testing.T) {
	const f = object.SHA1
	random := rand.New(rand.NewPCG(3, 4))
	var entries []gittest.Entry
	for seed, size := range []int{100, 1000, maxCopy, maxCopy + 1, 3*maxCopy + 5} {
		base := []byte(incompressible(byte(seed), size))
		entries = append(entries, gittest.Whole(gittest.Blob(f, string(base))))
		target, inserted := base, 0
		for edits := 1; edits <= 8; edits++ {
			at, text := random.IntN(len(target)), incompressible(byte(100+edits), 1+random.IntN(3*maxInsert))
			target = slices.Concat(target[:at], []byte(text), target[min(at+random.IntN(10), len(target)):])
			inserted += len(text)
			encoded := roundTrip(t, base, target, inserted+50*(edits+1))
			if encoded == nil {
				t.Fatalf("%d edits that insert %d bytes into %d have no small delta", edits, inserted, size)
			}
			entries = append(entries, gittest.Entry{Kind: gittest.KindOfsDelta, Back: edits, Size: int64(len(encoded)), Data: encoded})
		}
	}
	data := gittest.RawPack(f, entries...)
	wantGitAgrees(t, gittest.NewRepo(t, f), data, stored(t, f, data).Index)
}

func TestUnrelatedDataHasNoDelta(t *testing.T) {
	if roundTrip(t, []byte(incompressible(1, 1000)), []byte(incompressible(2, 1000)), 750) != nil {
		t.Error("there is a delta")
	}
}

func FuzzEncodeDelta(fuzz *testing.F) {
	text := []byte(incompressible(0, 100))
	fuzz.Add([]byte{}, []byte{}, uint16(10))
	fuzz.Add([]byte{}, text, uint16(200))
	fuzz.Add(text, slices.Concat(text[50:], []byte("new"), text), uint16(50))
	fuzz.Add(make([]byte, 40), make([]byte, 200), uint16(100))
	fuzz.Fuzz(func(t *testing.T, base, target []byte, limit uint16) {
		// The limit leaves out the opcodes of the last inserts.
		if encoded := roundTrip(t, base, target, int(limit)); len(encoded) > int(limit)+int(limit)/maxInsert+1 {
			t.Errorf("the delta takes %d bytes, and the limit is %d", len(encoded), limit)
		}
		if len(target) > 0 && roundTrip(t, base, target, 2*len(target)+100) == nil {
			t.Error("there is no delta, even with room for the whole target")
		}
	})
}
