package publish

import "github.com/refkeeper/refkeeper/internal/repo/format/manifest"

// CommitDeletion makes the draft a tombstone, which keeps the repository's content.
func (d *Draft) CommitDeletion(actor manifest.Actor) {
	d.Tombstone = manifest.Tombstone{Time: d.Time}
	if d.Version >= manifest.Version2 {
		d.Tombstone.By = actor.User
	}
	d.Commit(manifest.Transaction{Action: manifest.Delete, Actor: actor})
}
