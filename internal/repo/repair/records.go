package repair

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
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

func (s *Service) inspectFormat(ctx context.Context) ([]damage.Finding, error) {
	format, err := record.Load[int](ctx, s.Registry.Store, keys.Format)
	if err == nil && format == 0 {
		err = record.Missing(keys.Format) // No node starts on a new store without writing it.
	}
	fix := damage.ReplaceRecord(s.Registry.Store, keys.Format, manifest.Version1, "Record that the store has format 1")
	return damage.Found(keys.Format, err, damage.Finding{Fix: fix})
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
