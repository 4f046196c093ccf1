package repair

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/naming"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// maxRecoveredPrefix is how much of the old name a renamed repository keeps. It leaves room for the
// "-recovered-" suffix within the 100 characters of a name's second part.
const maxRecoveredPrefix = 80

// inspectNames compares the names' records with what the manifests say. It returns the
// repositories, with a made-up Subject for each damaged name that no manifest mentions.
func (s *Service) inspectNames(ctx context.Context, listing *census.Census, repos []*Subject) ([]*Subject, error) {
	byName := map[string][]*Subject{}
	for _, r := range repos {
		byName[strings.ToLower(r.Name)] = append(byName[strings.ToLower(r.Name)], r)
	}
	for text, name := range listing.Names {
		if errors.Is(name.Err, store.ErrCorrupt) && byName[text] == nil {
			digest := sha256.Sum256([]byte(text)) // Each inspection must give it the same id.
			standIn := &Subject{ID: manifest.RepoID(digest[:]), Name: text}
			byName[text] = []*Subject{standIn}
			repos = append(repos, standIn)
		}
	}
	delete(byName, "")
	redirects := findRedirects(repos)
	for text, claimants := range byName {
		// The repository with the best claim to the name comes first.
		slices.SortFunc(claimants, func(a, b *Subject) int {
			return cmp.Or(cmp.Compare(b.nameRank(), a.nameRank()), cmp.Compare(b.changedAt, a.changedAt), a.ID.Compare(b.ID))
		})
		if err := s.inspectName(ctx, listing.Names[text], claimants, redirects[text]); err != nil {
			return nil, err
		}
	}
	return repos, nil
}

// redirect is the repository that was last renamed away from a name.
type redirect struct {
	to    manifest.RepoID
	since manifest.Time
}

// findRedirects returns a redirect for each former name, in lower case.
func findRedirects(repos []*Subject) map[string]redirect {
	redirects := map[string]redirect{}
	for _, r := range repos {
		for _, former := range r.formerNames {
			if name := strings.ToLower(former.Name); former.Until > redirects[name].since {
				redirects[name] = redirect{r.ID, former.Until}
			}
		}
	}
	return redirects
}

// nameRank ranks the claim of a repository to its name. The highest rank wins.
func (s Subject) nameRank() int {
	switch {
	case s.neverCreated:
		return 0
	case !s.shouldHoldName:
		return 1
	case s.Deleted:
		return 2
	}
	return 3
}

func (s *Service) inspectName(ctx context.Context, listed census.Name, claimants []*Subject, renamed redirect) error {
	first := claimants[0]
	lacksName := func(repo *Subject) bool { return repo.shouldHoldName && repo.ID != listed.ID }
	if !errors.Is(listed.Err, store.ErrCorrupt) && !slices.ContainsFunc(claimants, lacksName) {
		return nil
	}
	// The repositories were read after the census, and may be newer.
	binding, err := names.Load(ctx, s.Registry.Store, first.Name)
	if err == nil && !binding.Exists() {
		err = record.Missing(names.Key(first.Name))
	}
	if errors.Is(err, store.ErrCorrupt) {
		first.nameFindings = append(first.nameFindings, s.rebuildName(claimants, renamed, err))
		return nil
	}
	if err != nil {
		return err
	}
	for _, repo := range claimants {
		if !repo.shouldHoldName || repo.ID == binding.ID {
			continue
		}
		// The repository may have given up the name since. One that cannot be opened must be repaired first.
		now, err := s.Registry.Repo(repo.ID).Latest(ctx)
		if err != nil && !errors.Is(err, store.ErrCorrupt) {
			return err
		}
		if err == nil && now.HoldsName() && now.SameName(&manifest.Manifest{Name: repo.Name, FormerNames: repo.formerNames}) {
			finding, err := s.planNameConflict(ctx, repo, binding.ID)
			if err != nil {
				return err
			}
			repo.nameFindings = append(repo.nameFindings, finding)
		}
	}
	return nil
}

func (s *Service) rebuildName(claimants []*Subject, renamed redirect, cause error) damage.Finding {
	name := claimants[0].Name
	binding := names.Binding{ID: claimants[0].ID}
	for _, r := range claimants[1:] {
		if r.Deleted && len(binding.Previous) < names.MaxPrevious {
			binding.Previous = append(binding.Previous, r.ID)
		}
	}
	description := fmt.Sprintf("Rebuild the name %s from the manifest of repository %s", name, binding.ID)
	switch first := claimants[0]; {
	case !first.shouldHoldName && renamed.since > first.deletedAt:
		binding.PassTo(renamed.to)
		description = fmt.Sprintf("Rebuild the name %s as a former name of repository %s", name, renamed.to)
	case first.changedAt == 0:
		description = fmt.Sprintf("Free the name %s, which no manifest mentions", name)
	}
	return damage.Finding{Key: names.Key(name), Problem: cause.Error(), Fix: &damage.Fix{
		Description: description,
		Apply: func(ctx context.Context) error {
			return record.ReplaceWitnessed(ctx, s.Registry.Store, names.Key(name), binding)
		},
	}}
}

// planNameConflict plans the fix for a repository whose name is bound to another repository. Neither loses any data.
func (s *Service) planNameConflict(ctx context.Context, repo *Subject, holder manifest.RepoID) (damage.Finding, error) {
	finding := damage.Finding{
		Key:     names.Key(repo.Name),
		Problem: fmt.Sprintf("%v: repository %s has lost its name: %s names repository %s", store.ErrCorrupt, repo.ID, names.Key(repo.Name), holder),
	}
	held, err := s.Registry.Repo(holder).Latest(ctx)
	if err != nil && !errors.Is(err, store.ErrCorrupt) {
		return finding, err
	}
	switch {
	case repo.Deleted:
		finding.Fix = &damage.Fix{
			Description: fmt.Sprintf("List repository %s among the deleted ones of the name %s", repo.ID, repo.Name),
			Apply:       func(ctx context.Context) error { return s.listAsPrevious(ctx, *repo) },
		}
	case err == nil && (!held.Live() || !held.HasName(repo.Name)):
		finding.Fix = &damage.Fix{
			Description: fmt.Sprintf("Give the name %s back to repository %s", repo.Name, repo.ID),
			Apply:       func(ctx context.Context) error { return s.passName(ctx, repo.Name, held, repo.ID) },
		}
	default:
		owner, rest, _ := strings.Cut(repo.Name, "/")
		recovered := fmt.Sprintf("%s/%.*s-recovered-%.8s", owner, maxRecoveredPrefix, rest, repo.ID)
		finding.Fix = &damage.Fix{
			Description: fmt.Sprintf("Give repository %s the name %s, since another is live under %s", repo.ID, recovered, repo.Name),
			Apply:       func(ctx context.Context) error { return s.rename(ctx, repo.ID, recovered) },
		}
	}
	return finding, nil
}

// giveUpName publishes that a deleted repository no longer holds its name. It fails if the repository is live.
func (s *Service) giveUpName(ctx context.Context, id manifest.RepoID) error {
	_, err := s.Registry.Repo(id).Publish(ctx, publish.Change{Alone: true, Apply: func(_ context.Context, d *publish.Draft) error {
		switch {
		case d.Base.Live():
			return publish.ErrPointerMoved
		case !d.Deleted() || d.Tombstone.NameReleased:
			return nil
		}
		d.Tombstone.NameReleased = true
		d.Commit(manifest.Transaction{Action: manifest.ReleaseName})
		return nil
	}})
	return err
}

func (s *Service) listAsPrevious(ctx context.Context, repo Subject) error {
	_, err := record.Update(ctx, s.Registry.Store, names.Key(repo.Name), func(binding *names.Binding) bool {
		if !binding.Exists() || slices.Contains(binding.IDs(), repo.ID) {
			return false
		}
		binding.Previous = append(binding.Previous[:min(len(binding.Previous), names.MaxPrevious-1)], repo.ID)
		return true
	})
	if err != nil {
		return err
	}
	return s.giveUpName(ctx, repo.ID)
}

// passName passes a name from its holder, which may be nil, to another repository.
func (s *Service) passName(ctx context.Context, name string, holder *snapshot.Snapshot, to manifest.RepoID) error {
	passed, err := naming.Pass(ctx, s.Registry, name, holder, to)
	switch {
	case err != nil:
		return err
	case !passed:
		return fault.Errorf(fault.Conflict, "refused: another repository has the name %s", name)
	}
	return record.Witness(ctx, s.Registry.Store, names.Key(name))
}

func (s *Service) rename(ctx context.Context, id manifest.RepoID, name string) error {
	if err := s.passName(ctx, name, nil, id); err != nil {
		return err
	}
	_, err := s.Registry.Repo(id).Publish(ctx, publish.Change{Alone: true, Apply: func(_ context.Context, d *publish.Draft) error {
		if d.Name != name {
			d.Name = name
			d.Commit(manifest.Transaction{Action: manifest.Rename})
		}
		return nil
	}})
	return err
}
