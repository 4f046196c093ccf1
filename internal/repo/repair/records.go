package repair

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

func (s *Service) inspectStore(ctx context.Context, report *Report, _ Request) error {
	keepForever := damage.ReplaceRecord(s.Registry.Store, keys.Retention, upkeep.Forever,
		`Set the retention period to forever, since the old one is not known. "refkeeper serve --retain" sets another`)
	own := []damage.Inspector{
		s.inspectFormat,
		damage.InspectRecord[upkeep.Retention](s.Registry.Store, keys.Retention, damage.Finding{Copyable: true, Fix: keepForever}),
		s.inspectResettable,
	}
	for _, kind := range keys.All() {
		if kind.Check == keys.CheckEmpty {
			own = append(own, damage.InspectMarkers(s.Registry.Store, kind.Name))
		}
	}
	findings, err := damage.InspectAll(ctx, slices.Concat(own, s.Inspectors)...)
	report.Findings = findings
	return err
}

// inspectFormat checks the record of the store's format. The right value is the version that this node writes: the
// newest that it has seen in that record or in a manifest. All has made it read every repository's.
func (s *Service) inspectFormat(ctx context.Context) ([]damage.Finding, error) {
	seen := s.Registry.Version() // An upgrade raises the record first, so this must be read before the record.
	format, err := s.Upkeep.Format(ctx)
	if err == nil && format < seen {
		err = fmt.Errorf("%w: %s was set back to %d, though the store was upgraded to %d", store.ErrCorrupt, keys.Format, format, seen)
	}
	return damage.Found(keys.Format, err, damage.Finding{Fix: &damage.Fix{
		Description: fmt.Sprintf("Record that the store has format %d, going by its manifests", seen),
		Apply:       func(ctx context.Context) error { return census.RaiseFormat(ctx, s.Registry.Store, seen) },
	}})
}

// inspectResettable checks the records that can simply be reset, because they hold nothing that is needed.
func (s *Service) inspectResettable(ctx context.Context) ([]damage.Finding, error) {
	var records []string
	for key, err := range s.Registry.Store.Keys(ctx, "") {
		if err != nil {
			return nil, err
		}
		if keys.KindOf(key).Check == keys.CheckAndReset {
			records = append(records, key)
		}
	}
	return damage.InspectEach(ctx, records, func(ctx context.Context, key string) ([]damage.Finding, error) {
		_, err := record.Load[json.RawMessage](ctx, s.Registry.Store, key)
		reset := damage.ReplaceRecord(s.Registry.Store, key, json.RawMessage("null"), "Reset "+key+", which holds nothing that is needed")
		return damage.Found(key, err, damage.Finding{Fix: reset})
	})
}
