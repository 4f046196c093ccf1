package annotation_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
)

// commit returns the edited stack, with its tables from a position on merged into one.
func commit(t testing.TB, edit *annotation.Edit, from int, horizon uint64) annotation.Stack {
	t.Helper()
	stack, err := edit.Stack()
	merged, mergeErr := stack.Merge(from, horizon)
	if err := errors.Join(err, mergeErr); err != nil {
		t.Fatal(err)
	}
	return slices.Concat(stack[:from], annotation.Stack{merged})
}

func storedForm(t testing.TB) string {
	edit := annotation.NewEdit(nil)
	edit.Set("pb", "")
	edit.Set("ca", strings.Repeat("v", 200))
	edit.SetLanding(annotation.LandingKey{Target: "refs/heads/main", Request: "r"}, annotation.Landing{New: id(1), Seq: 7})
	return commit(t, edit, 0, 0)[0].Raw()
}

func id(n int) object.ID { return object.ID(fmt.Sprintf("%020d", n)) }

func TestStoredForm(t *testing.T) {
	want := "RKAT\x01\x01\x03\x00\x00\x00" + "\xcc\x00\x00\x00\x03\x01\x00\x00\x06\x01\x00\x00" +
		"\xc8\x01" + strings.Repeat("v", 200) + "ca" +
		"\x1d\x07\x00\x00\x00\x00\x00\x00\x00\x00" + string(id(1)) + "l" +
		"\x96\xc4\x3c\x0f\x6f\xee\x1f\x17\xba\x79\x67\x4e\x51\xa1\x4a\x29" + "\xe3\xb0\xc4\x42\x98\xfc\x1c\x14" +
		"\x00pb"
	if got := storedForm(t); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestParseRefusesWhatIsNotAnAnnotationTable(t *testing.T) {
	refs, err := reftable.Build(object.SHA1, slices.Values([]object.Ref{{Name: "a", ID: id(1)}}))
	if err != nil {
		t.Fatal(err)
	}
	const oneRecord = "RKAT\x01\x01\x01\x00\x00\x00"
	for what, raw := range map[string]string{
		"a ref table":             refs.Raw(),
		"a table that is cut off": storedForm(t)[:100],
		"a value that overruns":   oneRecord + "\x02\x00\x00\x00\x05c",
		"an empty key":            oneRecord + "\x02\x00\x00\x00\x01c",
		"a padded size":           oneRecord + "\x03\x00\x00\x00\x80\x00c",
		"a landing of one byte":   oneRecord + "\x03\x00\x00\x00\x01vl",
	} {
		if _, err := annotation.Parse(raw); !errors.Is(err, codec.ErrMalformed) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	if _, err := annotation.Parse("RKAT\x02"); !errors.Is(err, codec.ErrNewer) {
		t.Errorf("a newer version: got %v", err)
	}
}

// model is what an Edit or a Stack must behave like.
type model struct {
	values   map[string]string
	landings map[annotation.LandingKey]annotation.Landing
	horizon  uint64
}

func randomKey(r *rand.Rand) string {
	key := []string{annotation.CheckPrefix, annotation.PusherPrefix, annotation.ReviewPrefix}[r.IntN(3)]
	for range r.IntN(4) {
		key += []string{"\x00", "a", "\xff"}[r.IntN(3)]
	}
	return key
}

func randomLandingKey(r *rand.Rand) annotation.LandingKey {
	pick := func() string { return []string{"", "a", "aa"}[r.IntN(3)] }
	return annotation.LandingKey{Target: pick(), Request: pick(), ClientKey: pick()}
}

func (m *model) change(r *rand.Rand, edit *annotation.Edit, seq uint64) {
	if r.IntN(3) == 0 {
		key := randomLandingKey(r)
		m.landings[key] = annotation.Landing{Old: []object.ID{object.None, id(0)}[r.IntN(2)], New: id(r.Int()), Seq: seq}
		edit.SetLanding(key, m.landings[key])
		return
	}
	key := randomKey(r)
	m.values[key] = strings.Repeat("v", []int{0, 1, 127, 128, 20_000}[r.IntN(5)])
	edit.Set(key, m.values[key])
}

func (m *model) compare(t *testing.T, r *rand.Rand, reader annotation.Reader) {
	t.Helper()
	prefix := randomKey(r)
	want, wantFound := m.values[prefix]
	if got, found := reader.Get(prefix); got != want || found != wantFound {
		t.Fatalf("%q has %d bytes (%t), want %d (%t)", prefix, len(got), found, len(want), wantFound)
	}
	wantKeys := slices.DeleteFunc(slices.Sorted(maps.Keys(m.values)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
	limit := 1 + r.IntN(20)
	var keys []string
	for key, value := range reader.Scan(prefix) {
		if value != m.values[key] {
			t.Fatalf("a scan gives the wrong value for %q", key)
		}
		keys = append(keys, key)
		if len(keys) == limit {
			break
		}
	}
	if !slices.Equal(keys, wantKeys[:min(limit, len(wantKeys))]) {
		t.Fatalf("the first %d keys under %q are %q, of %q", limit, prefix, keys, wantKeys)
	}
	m.compareLandings(t, reader, randomLandingKey(r))
}

// compareLandings lets an expired landing be absent, but never lets an earlier result show in its place.
func (m *model) compareLandings(t *testing.T, reader annotation.Reader, key annotation.LandingKey) {
	t.Helper()
	all := slices.Collect(annotation.Landings(reader, key.Target, key.Request))
	present := 0
	for _, key.ClientKey = range []string{"", "a", "aa"} {
		want, wasSet := m.landings[key]
		got, found := annotation.GetLanding(reader, key)
		if found && (got != want || !slices.Contains(all, got)) || !found && wasSet && want.Seq >= m.horizon {
			t.Fatalf("%+v is %+v (%t) among %+v, want %+v at horizon %d", key, got, found, all, want, m.horizon)
		}
		if found {
			present++
		}
	}
	if len(all) != present {
		t.Fatalf("%+v has %d results under all client keys, want %d", key, len(all), present)
	}
}

func TestEditsAndMergesFollowAMap(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			want := &model{values: map[string]string{}, landings: map[annotation.LandingKey]annotation.Landing{}}
			var stack annotation.Stack
			for seq := range uint64(40) {
				edit := annotation.NewEdit(stack)
				for range r.IntN(10) {
					want.change(r, edit, seq)
					want.compare(t, r, edit)
				}
				want.horizon = min(seq, want.horizon+r.Uint64N(3))
				stack = commit(t, edit, len(stack)-r.IntN(min(len(stack), 2)+1)*r.IntN(2), want.horizon)
				want.compare(t, r, stack)
			}
			merged := commit(t, annotation.NewEdit(stack), 0, want.horizon)
			for key, landing := range want.landings {
				if _, kept := annotation.GetLanding(merged, key); kept != (landing.Seq >= want.horizon) {
					t.Errorf("a full merge at horizon %d kept the landing of change %d: %t", want.horizon, landing.Seq, kept)
				}
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	f.Add(storedForm(f))
	f.Fuzz(func(t *testing.T, raw string) {
		table, err := annotation.Parse(raw)
		if err != nil {
			if !errors.Is(err, codec.ErrMalformed) && !errors.Is(err, codec.ErrNewer) {
				t.Fatalf("an error of no class: %v", err)
			}
			return
		}
		stack := annotation.Stack{table}
		for key, value := range stack.Scan("") {
			if got, found := stack.Get(key); !found || got != value {
				t.Fatalf("for %q, a scan gives %q and a search %q", key, value, got)
			}
		}
		if rebuilt, err := stack.Merge(0, 0); err != nil || table.Len() > 0 && rebuilt.Raw() != raw {
			t.Fatalf("the table is rebuilt as %q: %v", rebuilt.Raw(), err)
		}
	})
}
