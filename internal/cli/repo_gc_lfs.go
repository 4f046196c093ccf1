package cli

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/client"
	"github.com/refkeeper/refkeeper/internal/wire"
)

func purgeLFS(cmd *cobra.Command, r remote, request wire.PurgeLFS, asks bool) error {
	if asks {
		preview, err := client.Send[wire.PurgedLFS](cmd.Context(), r.Client, http.MethodPost, r.path("/lfs/purge"), wire.PurgeLFS{OID: request.OID, DryRun: true})
		if err != nil {
			return err
		}
		question := fmt.Sprintf("Purge %s (%s) from %s and its forks? This cannot be undone.", preview.OID, size(preview.Bytes), r.name)
		if err := confirm(cmd, question, "nothing was purged"); err != nil {
			return err
		}
	}
	purged, err := client.Send[wire.PurgedLFS](cmd.Context(), r.Client, http.MethodPost, r.path("/lfs/purge"), request)
	if err != nil {
		return err
	}
	return show(cmd, purged, func(t *table) {
		verb := "Purged"
		if purged.DryRun {
			verb = "Would purge"
		}
		switch {
		case purged.Inherited:
			t.linef("%s %s from %s and its forks.", verb, purged.OID, r.name)
			t.linef("Its bytes stay in the store until it is purged from the repository that it was inherited from.")
		case purged.Missing:
			t.linef("%s %s, which was missing, from %s and its forks.", verb, purged.OID, r.name)
		case purged.Keys == 0:
			t.linef("%s was already purged from %s.", purged.OID, r.name)
		default:
			t.linef("%s %s (%s) from %s and its forks.", verb, purged.OID, size(purged.Bytes), r.name)
		}
	})
}
