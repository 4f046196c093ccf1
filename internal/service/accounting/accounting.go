// Package accounting reports usage to those who may see it, and changes quotas. Package usage does the counting.
package accounting

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
	"github.com/refkeeper/refkeeper/internal/store"
)

// These are the actions that the audit log gets.
const (
	actionSet    = "quota-set"
	actionRemove = "quota-remove"
)

// Service is safe for concurrent use.
type Service struct {
	Repos *repo.Directory
	Usage *usage.Meter
	Audit *auditlog.Log
}

// ParseName reads OWNER or OWNER/NAME as a user types it, and returns it in lower case. OWNER/* stands for OWNER.
func ParseName(text string) (string, error) {
	name := strings.TrimSuffix(strings.Trim(strings.TrimSpace(text), "/"), "/*")
	if repo.IsOwner(name) {
		return strings.ToLower(name), nil
	}
	parsed, err := repo.ParseName(name)
	if err != nil || name != strings.Trim(strings.TrimSpace(text), "/") {
		return "", fault.Errorf(fault.BadRequest, `invalid name %.220q: give OWNER or OWNER/NAME, such as "team" or "team/app"`, text)
	}
	return strings.ToLower(parsed.String()), nil
}

func parseSize(text string) (int64, error) {
	// The parser drops commas, so it would read 1,5GB as 15 GB.
	if strings.Contains(text, ",") {
		return 0, fault.Errorf(fault.BadRequest, "invalid quota: write %.40q without a comma, as in 1500MB or 1.5GB", text)
	}
	var size units.Size
	if err := size.Set(text); err != nil {
		return 0, fault.Errorf(fault.BadRequest, "invalid quota: %.40q is not a size such as 512MiB or 10GiB", text)
	}
	return int64(size), nil
}

// SetQuota limits an owner or a name, whether or not it has a repository yet. It also returns what that stores now,
// which is nil if it could not be found out. The caller must have checked that the server's admin is asking.
func (s *Service) SetQuota(ctx context.Context, name, size string) (quota usage.Quota, used *int64, err error) {
	quota.Name, err = ParseName(name)
	if err != nil {
		return quota, nil, err
	}
	quota.Size, err = parseSize(size)
	if err != nil {
		return quota, nil, err
	}
	if err := s.Repos.RequireVersion2(ctx, "a quota"); err != nil {
		return quota, nil, err
	}
	changed, err := s.Usage.Quotas.Set(ctx, quota)
	if changed {
		err = s.record(ctx, actionSet, quota, err)
	}
	if err != nil {
		return quota, nil, err
	}
	// This also brings the index up to date for the first check.
	if row, err := s.rowOf(ctx, quota.Name); err == nil && row.Err == nil {
		used = new(row.Total())
	}
	return quota, used, nil
}

// RemoveQuota removes a quota, and returns it. The caller must have checked that the server's admin is asking.
func (s *Service) RemoveQuota(ctx context.Context, name string) (usage.Quota, error) {
	name, err := ParseName(name)
	if err != nil {
		return usage.Quota{}, err
	}
	removed, err := s.Usage.Quotas.Remove(ctx, name)
	if removed.Name != "" {
		err = s.record(ctx, actionRemove, removed, err)
	}
	return removed, err
}

// record tells the audit log of a change that ended with err, unless that certainly failed.
func (s *Service) record(ctx context.Context, action string, quota usage.Quota, err error) error {
	unknown := errors.Is(err, store.ErrUnknown)
	if err != nil && !unknown {
		return err
	}
	pattern := quota.Name
	if usage.IsOwner(quota.Name) {
		pattern += "/*"
	}
	recordErr := s.Audit.Record(ctx, auditlog.Event{
		Action: action, Repos: []string{pattern}, Target: "quota:" + quota.Name,
		Details: map[string]string{"size": strconv.FormatInt(quota.Size, 10)}, OutcomeUnknown: unknown,
	})
	if unknown {
		return fault.Errorf(fault.OutcomeUnknown, `the outcome is unknown: see "refkeeper quota list": %w`, err)
	}
	return recordErr
}
