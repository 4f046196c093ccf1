package damage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store/record"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// expectKnownKinds checks that the sample has every known kind of key, and no other.
func (m *sample) expectKnownKinds(t *testing.T) {
	found := map[keys.Kind]bool{}
	for _, k := range m.keys {
		kind := keys.KindOf(k.name)
		found[kind] = true
		if kind.Space == keys.Unknown || k.mutable != (kind.Space == keys.Mutable) {
			t.Errorf("%+v is of the kind %+v", k, kind)
		}
	}
	for _, kind := range keys.All() {
		isSummary := strings.HasSuffix(kind.Name, keys.SummaryPrefix) // It takes a long history. Package upkeep damages one.
		if !found[kind] && kind.Drain != keys.DrainNever && !isSummary {
			t.Errorf("the sample has no key of the kind %s", kind.Name)
		}
	}
}

// Each object of each kind of record gets a field in turn, as a newer program would add it.
func TestARecordWithANewFieldIsRefusedAndKeptWhole(t *testing.T) {
	t.Parallel()
	s := newDirectory(t)
	m := newSample(t, s)
	restore := s.save(t)
	tried := map[keys.Kind]bool{}
	for _, k := range m.keys {
		kind := keys.KindOf(k.name)
		// The fields of the record of quotas are the names that have one.
		if !k.mutable || tried[kind] || kind.Name == keys.Quotas || strings.HasSuffix(kind.Name, keys.Pointer) {
			continue
		}
		restore(t)
		value := loadValue(t, s, k.name)
		for i, c := range value {
			if c != '{' {
				continue
			}
			tried[kind] = true
			t.Run(fmt.Sprint(kind.Name, " at ", i), func(t *testing.T) {
				restore(t)
				newer := value[:i+1] + `"added":1,` + value[i+1:]
				storeValue(t, s, k.name, newer)
				expectKeptWhole(t, s, k.name, newer)
			})
		}
	}
}

func expectKeptWhole(t *testing.T, s site, key, value string) {
	kind := keys.KindOf(key)
	server := serve(t, s)
	repair := server.Command("repo", "repair", "--all", "--yes")
	if kind.Check == keys.CheckByWriter {
		mentions(t, fails(t, repair), key, `"added"`, "upgrade Refkeeper")
	}
	server.API(http.MethodPost, "/repos/"+app+"/gc", "{}") // It may refuse.
	server.Stop()
	patrol(t, s)
	if got := loadValue(t, s, key); got != value {
		t.Errorf("%s became %s", value, got)
	}

	backup := newDirectory(t)
	copied := harness.Refkeeper(t, nil, "store", "copy", s.options().Store, backup.options().Store, "--cache", t.TempDir())
	switch got := loadValue(t, backup, key); {
	case copied.Code != 0:
		mentions(t, fails(t, copied), key, "upgrade Refkeeper")
	case got != value && kind.Copy != keys.CopyNever:
		t.Errorf("%s was copied as %s", value, got)
	}
}

func loadValue(t *testing.T, s site, key string) string {
	opened := s.open(t)
	value, err := record.Load[json.RawMessage](t.Context(), opened, key)
	must(t, err)
	must(t, opened.Close())
	return string(value)
}

func storeValue(t *testing.T, s site, key, value string) {
	opened := s.open(t)
	_, err := record.Update(t.Context(), opened, key, func(stored *json.RawMessage) bool {
		*stored = json.RawMessage(value)
		return true
	})
	must(t, err)
	must(t, opened.Close())
}
