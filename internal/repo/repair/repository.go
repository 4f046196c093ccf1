package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/integrity"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

func (s *Service) inspectRepository(ctx context.Context, report *Report, request Request) error {
	// The check sees only the store. This node may also remember a later change.
	latest, err := s.Registry.Repo(report.ID).CheckPointer(ctx)
	switch {
	case errors.Is(err, store.ErrCorrupt):
		return s.inspectChain(ctx, report, request)
	case err != nil:
		return err
	case latest.Seq == 0:
		return s.inspectUncreated(ctx, report, request)
	}
	report.Deleted = latest.Deleted()
	report.Integrity, err = integrity.CheckAll(ctx, s.Registry.Store, s.Registry.Blobs.Disk(), report.ID, request.Progress)
	if err != nil {
		return err
	}
	if hasFaultIn(report.Integrity.Faults, integrity.Pointer) {
		return s.inspectChain(ctx, report, request)
	}
	for _, fault := range report.Integrity.Faults {
		report.Findings = append(report.Findings, s.findingFor(report, fault, latest.Manifest))
	}
	if hasFaultIn(report.Integrity.Faults, integrity.Content) {
		return s.inspectChain(ctx, report, request)
	}
	if request.To == (Target{}) {
		return nil
	}
	// The current state is undamaged, so --to is accepted only for a change that "repo restore"
	// cannot reach.
	_, err = latest.At(ctx, request.To.Seq)
	switch {
	case request.To.Seq > latest.Seq, damage.Is(err):
		return s.inspectChain(ctx, report, request)
	case err != nil && !errors.Is(err, snapshot.ErrNotRetained):
		return err
	}
	return fault.Errorf(fault.Conflict, `refused: the current state of %s is whole, so there is no need to drop changes: to set its refs back, use "refkeeper repo restore"`, report.Name)
}

// inspectUncreated inspects an id that has no pointer, and no sign that it ever had one.
func (s *Service) inspectUncreated(ctx context.Context, report *Report, request Request) error {
	if request.FinishCreation {
		manifests, err := s.readChain(ctx, report.ID)
		switch {
		case err != nil:
			return err
		case manifests.pointerVersion != store.Absent: // It was created meanwhile.
			return s.inspectRepository(ctx, report, request)
		case manifests.maxSeq > 0:
			manifests.pointerDamage = fmt.Errorf("%s is absent: it was lost, or the repository's creation failed or is under way", report.ID.PointerKey())
			return s.planRecovery(ctx, manifests, report, request)
		}
	}
	if len(report.nameFindings) > 0 {
		return nil
	}
	return fmt.Errorf("%w: %s", names.ErrNotFound, report.Name)
}

func hasFaultIn(faults []integrity.Fault, part integrity.Part) bool {
	return slices.ContainsFunc(faults, func(f integrity.Fault) bool { return f.Part == part })
}

// findingFor says what can be done about a fault while the repository keeps its current state.
func (s *Service) findingFor(report *Report, fault integrity.Fault, current *manifest.Manifest) damage.Finding {
	finding := damage.Finding{Key: fault.Key, Problem: fault.Problem, Copyable: fault.Key != ""}
	faulty := func(key string) bool {
		return slices.ContainsFunc(report.Integrity.Faults, func(other integrity.Fault) bool { return other.Key == key })
	}
	forgetHistory := fmt.Sprintf(`"refkeeper repo gc %s --retain 0s", which deletes the log and all earlier states`, report.Name)
	switch fault.Part {
	case integrity.Index:
		if !faulty(manifest.Value{Kind: manifest.KindPack, Blob: fault.Pack.Data}.Key()) {
			finding.Fix = s.rebuildIndex(fault, current)
		}
	case integrity.Derived:
		if !hasFaultIn(report.Integrity.Faults, integrity.Content) {
			finding.Fix = s.dropDerived(report.ID, fault)
		}
	case integrity.History:
		finding.Advice = "No ref needs it. If you have no backup, wait until it leaves the retention period, or run " + forgetHistory + "."
	case integrity.Origin:
		finding.Advice = fmt.Sprintf(`No ref needs it. If you have no backup, run "refkeeper repo compact %s --full" and then %s.`, report.Name, forgetHistory)
	case integrity.Marker:
		finding.Copyable = false
		finding.Fix = damage.RewriteMarker(s.Registry.Store, fault.Key)
	case integrity.LFSObject, integrity.LFSMissing:
		finding.Advice = lfsAdvice(report.Name, fault)
	case integrity.LFSLocks:
		finding.Fix = damage.ReplaceRecord(s.Registry.Store, fault.Key, []lfs.Lock{}, "Empty "+fault.Key+", which releases the LFS locks that it held")
	}
	return finding
}

func lfsAdvice(name string, fault integrity.Fault) string {
	o, _ := lfs.ParseKey(fault.Key)
	upload := fmt.Sprintf(`"git lfs push --object-id origin %s" in a clone that has it`, o.OID)
	purge := fmt.Sprintf(`"refkeeper repo gc %s --lfs %s"`, name, o.OID)
	if fault.Part == integrity.LFSMissing {
		return "If you have no backup, run " + upload + ", or give it up with " + purge + "."
	}
	return "If you have no backup, purge it with " + purge + ", and then run " + upload + "."
}

func (s *Service) rebuildIndex(fault integrity.Fault, current *manifest.Manifest) *damage.Fix {
	return &damage.Fix{
		Description: "Rebuild " + fault.Key + " from its pack",
		Apply: func(ctx context.Context) error {
			index, err := s.Registry.Blobs.RebuildIndex(ctx, current.Format, fault.Pack)
			if err != nil {
				return err
			}
			return damage.ReplaceValue(ctx, s.Registry.Store, fault.Key, store.Bytes(index.Bytes()))
		},
	}
}

func (s *Service) dropDerived(id manifest.RepoID, fault integrity.Fault) *damage.Fix {
	return &damage.Fix{
		Description: "Stop using " + fault.Key + ", which only makes reads faster",
		Apply: func(ctx context.Context) error {
			return s.Upkeep.DropDamagedDerived(ctx, s.Registry.Repo(id), fault.Pack)
		},
	}
}
