package usage

import (
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/units"
)

// Exceeded is the refusal of a claim. Its text does not say what an owner's other repositories store, until
// ShowOwnerTotal allows that.
type Exceeded struct {
	Quota Quota

	// name is OWNER/NAME. Under an owner's quota, share is what that name stores.
	name  string
	share int64

	used, history, needed int64
	showsOwnerTotal       bool
}

// ShowOwnerTotal adds the owner's total to the text of a refusal, if mayShow reports true for the owner. It returns
// any other error unchanged.
func ShowOwnerTotal(err error, mayShow func(owner string) bool) error {
	exceeded, ok := errors.AsType[*Exceeded](err)
	if !ok || !IsOwner(exceeded.Quota.Name) || !mayShow(exceeded.Quota.Name) {
		return err
	}
	shown := *exceeded
	shown.showsOwnerTotal = true
	return &shown
}

func (e *Exceeded) Error() string {
	limit := units.Size(e.Quota.Size)
	var state string
	switch {
	case !IsOwner(e.Quota.Name) || e.showsOwnerTotal:
		state = fmt.Sprintf("%s uses %s of its quota of %s", e.Quota.Name, units.Size(e.used), limit)
		if e.history > e.used/10 {
			state += fmt.Sprintf(" (%s of that is retained history)", units.Size(e.history))
		}
	case e.share > 0:
		state = fmt.Sprintf("the repositories of %s share a quota of %s, of which %s uses %s", e.Quota.Name, limit, e.name, units.Size(e.share))
	default:
		state = fmt.Sprintf("the repositories of %s share a quota of %s", e.Quota.Name, limit)
	}
	return fmt.Sprintf(`over quota: %s, and there is no room for %s more: ask the server's admin to raise the quota, `+
		`or free space (see "refkeeper usage" and "refkeeper repo gc --help")`, state, units.Size(e.needed))
}

// Unwrap gives the refusal its code.
func (e *Exceeded) Unwrap() error { return errOverQuota }

var errOverQuota = fault.New(fault.OverQuota, "over quota")
