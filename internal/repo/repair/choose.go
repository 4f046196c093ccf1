package repair

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// Target identifies a change by its number and, if several manifests have that number, by the start of its digest.
type Target struct {
	Seq    uint64
	Digest string
}

var targetPattern = regexp.MustCompile(`^([0-9]{1,18})(?:-([0-9a-f]{4,64}))?$`)

// ParseTarget reads SEQ or SEQ-DIGEST. Empty text is the zero Target.
func ParseTarget(text string) (Target, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if text == "" {
		return Target{}, nil
	}
	if match := targetPattern.FindStringSubmatch(text); match != nil {
		seq, _ := strconv.ParseUint(match[1], 10, 64) // The pattern admits only what parses.
		if seq > 0 {
			return Target{seq, match[2]}, nil
		}
	}
	return Target{}, fmt.Errorf("%.80q is not a change: give its number, or SEQ-DIGEST as a repair prints it", text)
}

// inspectChain inspects a repository that cannot continue from the manifest that its pointer names.
func (s *Service) inspectChain(ctx context.Context, report *Report, request Request) error {
	c, err := s.readChain(ctx, report.ID)
	if err != nil {
		return err
	}
	return s.planRecovery(ctx, c, report, request)
}

// planRecovery adds a finding that says from which manifest the repository can continue.
func (s *Service) planRecovery(ctx context.Context, manifests *chain, report *Report, request Request) error {
	search := &baseSearch{chain: manifests, name: cmp.Or(report.Name, "OWNER/NAME"), faults: map[string]error{}}
	finding := damage.Finding{Problem: "its current state has missing or damaged data"}
	switch {
	case manifests.pointerDamage != nil:
		finding = damage.Finding{Key: manifests.id.PointerKey(), Problem: manifests.pointerDamage.Error()}
		report.Newest = manifests.maxSeq
	case request.To.Seq > manifests.headSeq():
		finding.Problem = fmt.Sprintf("change %d is stored, and is not in the log", request.To.Seq)
	}
	if err := search.choose(ctx, request.To); err != nil {
		return err
	}
	finding.Advice = search.advice
	if search.base != nil {
		plan, err := manifests.planRollback(ctx, search.base)
		if err != nil {
			return err
		}
		report.Dropped = plan.dropped
		if request.To == (Target{}) && plan.losesData() {
			finding.Advice = search.adviseChoice([]manifest.Link{search.base.Link})
		} else {
			finding.Fix = &damage.Fix{
				Description: plan.describe(),
				Apply:       func(ctx context.Context) error { return s.applyRollback(ctx, plan, request.Actor) },
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(search.faults)) {
		if !slices.ContainsFunc(report.Findings, func(f damage.Finding) bool { return f.Key == key }) {
			report.Findings = append(report.Findings, damage.Finding{Key: key, Problem: search.faults[key].Error(), Copyable: true})
		}
	}
	// This finding comes first, because the other fixes may publish.
	report.Findings = slices.Insert(report.Findings, 0, finding)
	return nil
}

// baseSearch is the search for the manifest from which a repository will continue.
type baseSearch struct {
	*chain
	name string

	// base is the manifest that was requested, or else the newest whole one, or nil.
	base *snapshot.Snapshot
	// advice is set if a person must choose, or nothing can be chosen.
	advice string
	// faults says, by key, what is wrong with the manifests that were passed over.
	faults map[string]error
}

func (b *baseSearch) choose(ctx context.Context, to Target) error {
	if to.Seq > b.headSeq() {
		return b.useRequested(ctx, to)
	}
	err := b.walkBack(ctx, func(seq uint64, candidates []loadedManifest) (bool, error) {
		if seq == to.Seq {
			return true, b.useRequested(ctx, to)
		}
		var whole []manifest.Link
		for _, candidate := range candidates {
			ok, err := b.isWhole(ctx, candidate)
			if err != nil {
				return false, err
			}
			if ok {
				whole = append(whole, candidate.link)
			}
		}
		if len(whole) == 0 || to.Seq != 0 {
			return false, nil
		}
		if len(candidates) > 1 {
			b.advice = b.adviseChoice(whole)
		} else {
			b.base = candidates[0].Snapshot
		}
		return true, nil
	})
	switch {
	case err != nil || b.base != nil || b.advice != "":
		return err
	case to.Seq != 0:
		return fault.Errorf(fault.Conflict, "refused: change %d of %s is not retained: run the repair without --to, and it names the last whole change", to.Seq, b.name)
	}
	b.advice = fmt.Sprintf(`No retained change is whole. If you have no backup, run "refkeeper repo delete %s", and push it again from a clone.`, b.name)
	return nil
}

// useRequested makes the requested change the base, if it is unambiguous and whole.
func (b *baseSearch) useRequested(ctx context.Context, to Target) error {
	links := b.candidates(to.Seq)
	if to.Digest != "" || b.diverged { // Where there are two histories, a number may mean either.
		links = slices.DeleteFunc(slices.Clone(b.stored[to.Seq]), func(l manifest.Link) bool { return !strings.HasPrefix(l.Digest.String(), to.Digest) })
	}
	switch {
	case len(links) == 1 && to.Digest == "" && links[0].Digest == manifest.Digest{}:
		return fault.Errorf(fault.Conflict, "refused: it is not known which manifest was change %d: give --to one of %v", to.Seq, b.stored[to.Seq])
	case len(links) == 0:
		return fault.Errorf(fault.Conflict, "refused: %s has no such manifest: run the repair without --to, and it names the last whole change", b.name)
	case len(links) > 1:
		return fault.Errorf(fault.Conflict, "refused: several manifests have the number %d: give --to one of %v", to.Seq, links)
	}
	found, err := b.load(ctx, links[0])
	if err != nil {
		return err
	}
	whole, err := b.isWhole(ctx, found[0])
	if whole {
		b.base = found[0].Snapshot
	} else if err == nil {
		err = fault.Errorf(fault.Conflict, "refused: change %d of %s is not whole: run the repair without --to, and it names the last whole change", to.Seq, b.name)
	}
	return err
}

// isWhole reports whether a manifest, its packs and its tables of refs and of annotations are intact. Its other
// values can be rebuilt, or are not essential.
func (b *baseSearch) isWhole(ctx context.Context, found loadedManifest) (bool, error) {
	if !found.readable() {
		b.faults[found.link.Key(b.id)] = found.damage
		return false, nil
	}
	faults, err := b.findFaults(ctx, found.Manifest, manifest.KindPack, manifest.KindTable)
	maps.Copy(b.faults, faults)
	return err == nil && len(faults) == 0, err
}

// adviseChoice tells the user how to request one of some whole manifests, which all have the same number.
func (b *baseSearch) adviseChoice(whole []manifest.Link) string {
	seq := whole[0].Seq
	command := "refkeeper repo repair " + b.name + " --to"
	alternatives := slices.DeleteFunc(slices.Concat(b.leftOut, b.published), func(l manifest.Link) bool { return !b.diverged || slices.Contains(whole, l) })
	if len(b.candidates(seq)) == 1 && (len(alternatives) == 0 || seq < b.headSeq()) {
		return fmt.Sprintf(`The last whole change is %d. If you have no backup, go back to it with "%s %[1]d".`, seq, command)
	}
	var options []string
	for _, link := range slices.Concat(whole, alternatives) {
		options = append(options, b.describeManifest(link))
	}
	return fmt.Sprintf(`The store does not say which manifest is the right one. Choose with "%s SEQ-DIGEST": %s.`, command, strings.Join(options, "; or "))
}

func (b *baseSearch) describeManifest(link manifest.Link) string {
	text := link.String()
	if l := b.loadedByLink[link]; l.Snapshot != nil {
		text += " of " + l.Time.UTC().Format("2006-01-02 15:04:05 MST")
		for _, t := range l.Transactions[:min(len(l.Transactions), 3)] {
			text += fmt.Sprintf(", %s by %s", t.Action, cmp.Or(t.Actor.User, "the server"))
			for _, u := range t.Updates[:min(len(t.Updates), 3)] {
				text += fmt.Sprintf(" %s=%.12s", u.Ref, cmp.Or(u.New.String(), "deleted"))
			}
		}
	}
	if slices.Contains(b.published, link) {
		text += " (known to have been published)"
	}
	return text
}
