package publish

import "context"

// Assume lets a change rest on something outside the manifest, at no cost in serial
// trips: verify runs beside the upload, once for all the changes of a batch. If it fails,
// the draft is dropped, and Assume returns that error when the changes are applied again.
// All the changes of a repository must assume the same thing.
func (d *Draft) Assume(verify func(context.Context) error) error {
	if d.refuted == nil {
		d.verify = verify
	}
	return d.refuted
}

// startVerifying returns the channel that gets the verdict on what the draft assumes.
func (r *Repo) startVerifying(ctx context.Context, d *Draft) <-chan error {
	verdict := make(chan error, 1)
	if verify := d.verify; verify != nil {
		r.registry.running.Go(func() { verdict <- verify(ctx) })
	} else {
		verdict <- nil
	}
	return verdict
}
