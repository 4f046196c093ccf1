package review

import (
	"context"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/service/contents"
)

// Subject is the commit that a request is about.
type Subject struct {
	// Repository holds the reports.
	Repository repo.Name
	Revision   string
	// Source, unless it is empty, is the name of the repository in which Revision is looked up.
	Source string
}

// located is a Subject that has been looked up. It must be closed.
type located struct {
	name repo.Name
	// home reads the repository that holds the reports, and source the one that has the commit. They are
	// one Reader unless the subject names another repository.
	home, source *contents.Reader
	commit       object.ID
}

func (l *located) close() {
	if l.source != l.home {
		l.source.Close()
	}
	l.home.Close()
}

func (s *Service) find(ctx context.Context, caller access.Caller, subject Subject, level access.Level) (*located, error) {
	home, err := s.open(ctx, caller, subject.Repository, level)
	if err != nil {
		return nil, err
	}
	found := &located{name: home.CurrentName(), home: home, source: home}
	if strings.TrimSpace(subject.Source) != "" {
		err = s.openSource(ctx, caller, found, subject.Source)
	}
	if err == nil {
		found.commit, err = found.source.ResolveCommit(ctx, subject.Revision)
	}
	if err != nil {
		found.close()
		return nil, err
	}
	return found, nil
}

// openSource sets found.source, unless the name is that of the home repository.
func (s *Service) openSource(ctx context.Context, caller access.Caller, found *located, typedName string) error {
	name, err := repo.ParseName(typedName)
	if err != nil {
		return err
	}
	source, err := s.open(ctx, caller, name, access.Read)
	if err != nil {
		return err
	}
	if source.Repo == found.home.Repo {
		source.Close()
		return nil
	}
	found.source = source
	if source.Format != found.home.Format {
		return invalid("%s has %s ids and %s has %s ids, so they can share no commit", name, source.Format, found.name, found.home.Format)
	}
	return nil
}

func (s *Service) open(ctx context.Context, caller access.Caller, name repo.Name, level access.Level) (*contents.Reader, error) {
	view, err := caller.OpenFor(ctx, s.Repos, name, level)
	if err != nil {
		return nil, err
	}
	return s.Contents.Open(ctx, view)
}
