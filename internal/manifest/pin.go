package manifest

import (
	"fmt"
	"strings"
)

// Pin keeps a manifest of Repo, and all that it names, from being swept for as
// long as the fork Holder needs it. The key says everything, so one listing
// reads all of a repository's pins.
type Pin struct {
	Repo, Holder RepoID
	Time         Time
	Manifest     Link
}

// PinPrefix begins the keys of all pins in the repository.
func (id RepoID) PinPrefix() string { return id.Prefix() + "pins/" }

// Key is where the pin is stored.
func (p Pin) Key() string {
	return fmt.Sprintf("%s%s-%d-%d-%d-%s", p.Repo.PinPrefix(), p.Holder, p.Time, p.Manifest.Epoch, p.Manifest.Seq, p.Manifest.Digest)
}

// ParsePin undoes Key.
func ParsePin(key string) (Pin, error) {
	var p Pin
	var holder, digest []byte
	p.Repo, _ = RepoOf(key)
	fields := strings.ReplaceAll(strings.TrimPrefix(key, p.Repo.PinPrefix()), "-", " ")
	_, _ = fmt.Sscanf(fields, "%x %d %d %d %x", &holder, &p.Time, &p.Manifest.Epoch, &p.Manifest.Seq, &digest)
	copy(p.Holder[:], holder)
	copy(p.Manifest.Digest[:], digest)
	if p.Key() != key { // Which is also so if the scan failed.
		return Pin{}, fmt.Errorf("%w: %s is not the key of a pin", ErrMalformed, key)
	}
	return p, nil
}
