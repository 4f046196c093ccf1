package salvage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// listKeys lists the mutable keys. A key that has a witness and no value is marked as lost.
func (s *Source) listKeys(ctx context.Context) error {
	listing, err := census.List(ctx, s.Salvaged)
	for _, key := range listing.Keys {
		s.keys[key] = true
	}
	for key := range listing.Witnessed {
		s.keys[record.WitnessPrefix+key] = true
		if !s.keys[key] {
			s.markLost(key, record.Missing(key))
		}
	}
	return err
}

// replaceStartupRecords hides a damaged copy state and replaces a damaged format record, since no copy can
// begin without them. Neither holds user data.
func (s *Source) replaceStartupRecords(ctx context.Context) error {
	if _, err := record.Load[any](ctx, s, keys.CopyState); damage.Is(err) {
		s.overrides[keys.CopyState] = override{err: fmt.Errorf("%s: %w", keys.CopyState, store.ErrNotFound)}
	}
	format, err := census.Format(ctx, s)
	if err != nil && !damage.Is(err) {
		return err
	}
	if format > 0 || !s.holdsAnything(ctx) {
		return nil
	}
	if format, err = s.newestManifestVersion(ctx); err != nil {
		return err
	}
	data, err := record.Encode(format)
	s.keys[keys.Format] = true
	s.overrides[keys.Format] = override{value: store.Value{Data: data, Version: "salvaged"}}
	s.notes = append(s.notes, fmt.Sprintf("The record %q was lost or damaged, so the copy has format %d, going by its manifests.", keys.Format, format))
	return err
}

// newestManifestVersion returns the highest version of any manifest that can be read, and at least Version1.
// Every value carries a version of its own, so one that this program does not know is still refused.
func (s *Source) newestManifestVersion(ctx context.Context) (manifest.Version, error) {
	newest := manifest.Version1
	for entry, err := range s.List(ctx, keys.RepoPrefix) {
		if err != nil {
			return 0, err
		}
		if _, isManifest := manifest.ParseLink(entry.Key); !isManifest {
			continue
		}
		if m := s.readManifest(ctx, entry.Key); m != nil {
			newest = max(newest, m.Version)
		}
		if newest == manifest.NewestVersion {
			break
		}
	}
	return newest, ctx.Err()
}

// holdsAnything distinguishes a store from a bookie's directory, which has no keys that List or Keys would return.
func (s *Source) holdsAnything(ctx context.Context) bool {
	for range s.List(ctx, "") {
		return true
	}
	return len(s.keys) > 0
}

// checkOtherKeys reports the settings, webhooks and credentials that a gap may have changed.
func (s *Source) checkOtherKeys(ctx context.Context) error {
	for key := range s.keys {
		_, overridden := s.overrides[key]
		if overridden || s.MutableIsCurrent(key) || !isCheckedAlone(key) {
			continue
		}
		if strings.HasPrefix(key, keys.AccessPrefix) {
			s.addPossibleSetback(key, "it may have been changed or revoked")
		} else {
			s.addPossibleSetback(key, "it may have been changed or removed")
		}
	}
	for token, err := range s.List(ctx, keys.TokenPrefix) {
		if err != nil {
			return err
		}
		if !s.ImmutableIsCurrent(token.Key) {
			s.addPossibleSetback(token.Key, "it may have been revoked")
		}
	}
	return nil
}

// isCheckedAlone reports whether checkOtherKeys covers a key. It skips the keys that are checked with their repository,
// that never change, or that are not copied.
func isCheckedAlone(key string) bool {
	others := []keys.Copy{keys.CopyWithRepository, keys.CopyFirst, keys.CopyLast, keys.CopyNever}
	return !slices.Contains(others, keys.KindOf(key).Copy)
}
