package api

import (
	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
)

func (h *Handler) purgeLFS(c *call, request api.PurgeLFS) (result api.PurgedLFS, err error) {
	oid, err := lfs.ParseOID(request.OID)
	if err != nil {
		return result, err
	}
	h.startProgress(c)
	purged, err := h.Maintenance.PurgeLFS(c.Ctx, c.name, oid, request.DryRun)
	if err == nil && !request.DryRun {
		h.Audit.TryRecord(c.Ctx, auditlog.Event{Action: "lfs-purge", Target: "lfs:" + oid.String(), Repos: []string{c.name.String()}})
	}
	return api.PurgedLFS{
		OID: oid.String(), Keys: purged.Keys, Bytes: purged.Bytes,
		Inherited: purged.Inherited, Missing: purged.Missing, DryRun: request.DryRun,
	}, c.Caller.ExplainRedirect(err)
}
