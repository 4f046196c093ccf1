package record_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/internal/store/record"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

// forgetful loses the reply to every swap, and notes what was written.
type forgetful struct {
	store.Store
	written map[string]bool
}

func (f forgetful) Swap(ctx context.Context, key string, old store.Version, data []byte) (store.Version, error) {
	f.written[string(data)] = true
	_, err := f.Store.Swap(ctx, key, old, data)
	return store.Absent, errors.Join(err, store.ErrUnknown)
}

func TestUpdatesSettleLostRepliesAndNeverRepeatAValue(t *testing.T) {
	s := forgetful{storetest.NewMemory(), map[string]bool{}}
	for _, want := range []string{"a", "b", "a"} {
		got, err := record.Update(t.Context(), s, "key", func(value *string) bool {
			changed := *value != want
			*value = want
			return changed
		})
		if got != want || err != nil {
			t.Fatalf("got %q, %v, want %q", got, err, want)
		}
	}
	if len(s.written) != 3 {
		t.Errorf("three updates wrote %v", s.written)
	}
}

func TestUnreadableRecordsAreNotOverwritten(t *testing.T) {
	for stored, want := range map[string]string{`{"version":3,"value":[]}`: "record format 3", `{"version":2,"value":[]}`: "damaged", `{"value":"a"}`: "damaged", `junk`: "damaged"} {
		s := storetest.NewMemory()
		if _, err := s.Swap(t.Context(), "key", store.Absent, []byte(stored)); err != nil {
			t.Fatal(err)
		}
		if _, err := record.Update(t.Context(), s, "key", func(*string) bool { return true }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", stored, err, want)
		}
	}
}

func set(value string) func(*string) bool {
	return func(stored *string) bool {
		changed := *stored != value
		*stored = value
		return changed
	}
}

func TestNoFlippedBitChangesARecordsValue(t *testing.T) {
	s := storetest.NewMemory()
	if _, err := record.Update(t.Context(), s, "key", set("14d")); err != nil {
		t.Fatal(err)
	}
	stored, err := s.Load(t.Context(), "key", store.Absent)
	if err != nil {
		t.Fatal(err)
	}
	for bit := range 8 * len(stored.Data) {
		flipped := slices.Clone(stored.Data)
		flipped[bit/8] ^= 1 << (bit % 8)
		if got, err := record.Decode[string]("key", flipped); got != "14d" && !errors.Is(err, store.ErrCorrupt) {
			t.Errorf("%s reads as %q, %v", flipped, got, err)
		}
	}
}

func TestALostRecordIsDamageUntilItIsReplaced(t *testing.T) {
	s, ctx := storetest.NewMemory(), t.Context()
	if got, err := record.LoadWitnessed[string](ctx, s, "key"); got != "" || err != nil {
		t.Fatalf("a record that was never written: %q, %v", got, err)
	}
	if _, err := record.UpdateWitnessed(ctx, s, "key", set("first")); err != nil {
		t.Fatal(err)
	}
	s.Lose("key")
	if _, err := record.UpdateWitnessed(ctx, s, "key", set("afresh")); !errors.Is(err, store.ErrCorrupt) {
		t.Errorf("an update of a lost record: %v", err)
	}
	for _, value := range []string{"restored", "too late"} {
		if err := record.Replace(ctx, s, "key", value); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := record.LoadWitnessed[string](ctx, s, "key"); got != "restored" || err != nil {
		t.Errorf("got %q, %v, want the first replacement", got, err)
	}
}

type known struct {
	Name  string `json:"name"`
	Parts []struct {
		Size int `json:"size"`
	} `json:"parts"`
}

func TestNoWriteLosesAnUnknownField(t *testing.T) {
	ctx := t.Context()
	change := func(*known) bool { return true }
	for _, newer := range []string{`{"name":"a","until":1}`, `{"parts":[{"size":1,"until":1}]}`} {
		s := storetest.NewMemory()
		if err := record.Replace(ctx, s, "key", json.RawMessage(newer)); err != nil {
			t.Fatal(err)
		}
		_, loadErr := record.Load[known](ctx, s, "key")
		_, updateErr := record.UpdateWitnessed(ctx, s, "key", change)
		_, resetErr := record.UpdateOrReset(ctx, s, "key", change)
		for _, err := range []error{loadErr, updateErr, resetErr, record.Replace(ctx, s, "key", known{})} {
			if !errors.Is(err, codec.ErrNewer) || errors.Is(err, store.ErrCorrupt) || !strings.Contains(err.Error(), `"until"`) {
				t.Errorf("%s: got %v", newer, err)
			}
		}
		if got, err := record.Load[json.RawMessage](ctx, s, "key"); string(got) != newer || err != nil {
			t.Errorf("%s became %s, %v", newer, got, err)
		}
	}
}

func TestARecordOfAnotherTypeIsDamageAndCanBeReset(t *testing.T) {
	s, ctx := storetest.NewMemory(), t.Context()
	if err := record.Replace(ctx, s, "key", 7); err != nil {
		t.Fatal(err)
	}
	if _, err := record.Load[string](ctx, s, "key"); !errors.Is(err, store.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
	if _, err := record.UpdateOrReset(ctx, s, "key", set("")); err != nil {
		t.Fatal(err)
	}
	if got, err := record.Load[string](ctx, s, "key"); got != "" || err != nil {
		t.Errorf("after the reset: got %q, %v", got, err)
	}
}

func TestAnUnknownFieldWithoutAChecksumIsDamageAlsoWhenRestored(t *testing.T) {
	s, ctx := storetest.NewMemory(), t.Context()
	backup := []byte(`{"version":1,"nonce":"A","value":{"nome":"a"}}`)
	if _, err := record.Decode[known]("key", backup); !errors.Is(err, store.ErrCorrupt) {
		t.Errorf("in the backup: got %v", err)
	}
	if err := record.Restore(ctx, s, "key", store.Absent, backup); err != nil {
		t.Fatal(err)
	}
	if _, err := record.Load[known](ctx, s, "key"); !errors.Is(err, store.ErrCorrupt) {
		t.Errorf("restored: got %v", err)
	}
	if err := record.Restore(ctx, s, "key", store.Absent, backup); !errors.Is(err, store.ErrConflict) {
		t.Errorf("restored over another version: got %v", err)
	}
}

func TestRestoreSurvivesALostRequestOrReply(t *testing.T) {
	for _, outcome := range []faulty.Outcome{faulty.RequestLost, faulty.ReplyLost} {
		s := faulty.New(storetest.NewMemory(), nil)
		next := outcome
		s.SetPolicy(func(context.Context, faulty.Call) faulty.Fault {
			fault := faulty.Fault{Outcome: next}
			next = faulty.Answered
			return fault
		})

		if err := record.Restore(t.Context(), s, "key", store.Absent, []byte(`{"version":1,"nonce":"A","value":"a"}`)); err != nil {
			t.Errorf("outcome %d: %v", outcome, err)
		}

		if got, err := record.Load[string](t.Context(), s, "key"); got != "a" || err != nil {
			t.Errorf("outcome %d: got %q, %v", outcome, got, err)
		}
		if witnessed, err := record.Witnessed(t.Context(), s, "key"); !witnessed {
			t.Errorf("outcome %d: no witness: %v", outcome, err)
		}
	}
}
