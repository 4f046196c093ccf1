package pack

import (
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

func TestSizesAndPrefixesInAChainOfDeltas(t *testing.T) {
	for _, f := range gittest.Formats() {
		objects := append(versions(f, 40), gittest.Blob(f, incompressible(1, 1000)), gittest.Blob(f, "short"))
		p := stored(t, f, chain(f, objects))
		s := setOf(t, f, p)
		for _, o := range objects {
			if size, found, err := p.SizeOf(o.ID); size != int64(len(o.Data)) || !found || err != nil {
				t.Errorf("%s: got %d, %t, %v, want %d", o.ID, size, found, err, len(o.Data))
			}
			for _, digits := range []string{o.ID.String()[:1], o.ID.String()[:3], o.ID.String(), o.ID.String() + "0"} {
				var want []object.ID
				for id := range p.Index.All() {
					if strings.HasPrefix(id.String(), digits) {
						want = append(want, id)
					}
				}
				if got := withPrefix(t, s, digits); !slices.Equal(got, want) {
					t.Errorf("%s: got %s, want %s", digits, got, want)
				}
			}
		}
	}
}
