package api

import (
	"fmt"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

func (h *Handler) compact(c *call, request api.Compact) (result api.Compacted, err error) {
	progress := h.startProgress(c)
	before, after, err := h.Maintenance.Compact(c.Ctx, c.name, request.Full, upkeep.Request{Actor: c.Caller.Actor, Progress: progress})
	if err != nil {
		return result, err
	}
	return api.Compacted{Before: describeRepository(before), After: describeRepository(after)}, nil
}

func (h *Handler) gc(c *call, request api.GC) (result api.Swept, err error) {
	stored, storedErr := h.Upkeep.Retention(c.Ctx)
	retain := stored
	if request.Retain != "" {
		if err := retain.UnmarshalText([]byte(request.Retain)); err != nil {
			return result, fmt.Errorf("%w: %w", httpio.ErrBadRequest, err)
		}
	} else if storedErr != nil {
		return result, storedErr
	}
	progress := h.startProgress(c)
	swept, err := h.Maintenance.Sweep(c.Ctx, c.name, upkeep.SweepRequest{
		Request: upkeep.Request{Actor: c.Caller.Actor, Progress: progress}, Retain: retain, DryRun: request.DryRun,
	})
	result = api.Swept{
		Keys: swept.Keys, Bytes: swept.Bytes, Horizon: swept.Horizon, Pins: swept.Pins, Emptied: swept.Emptied,
		Retain: retain.String(), DryRun: request.DryRun, Shortens: storedErr != nil || retain < stored,
	}
	if swept.Damage != nil {
		result.Damage = c.WithAdvice(swept.Damage).Error()
	}
	return result, c.Caller.ExplainRedirect(err)
}

func (h *Handler) upgradeStore(c *call, request api.Upgrade) (api.Upgraded, error) {
	run := h.Upkeep.Upgrade
	if request.DryRun {
		run = h.Upkeep.Format
	}
	before, err := run(c.Ctx)
	if err == nil && !request.DryRun && before < manifest.NewestVersion {
		h.Audit.TryRecord(c.Ctx, auditlog.Event{Action: "store-upgrade", Target: fmt.Sprint("format:", manifest.NewestVersion)})
	}
	return api.Upgraded{From: int(before), To: int(manifest.NewestVersion), DryRun: request.DryRun}, damage.Advise(err, "")
}
