package access

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
)

// maxHeldGrants is how many grants one user or team may have.
const maxHeldGrants = 500

// Holding is the grants of a user or a team.
type Holding struct {
	// Grants are in the order of compareGrants.
	Grants []Grant `json:"grants,omitempty"`
	// GrantsStamp ends the holder's index key, which exists while there are grants.
	GrantsStamp string `json:"grants_stamp,omitempty"`
}

func (h Holding) holderKeys(holder Holder) []string {
	if len(h.Grants) == 0 {
		return nil
	}
	return []string{keys.HolderIndexPrefix + keyPart(holder.String()) + "/" + h.GrantsStamp}
}

func (h *Holding) setGrants(grants []Grant) {
	h.Grants = slices.Compact(slices.SortedFunc(slices.Values(grants), compareGrants))
	switch {
	case len(grants) == 0:
		h.GrantsStamp = ""
	case h.GrantsStamp == "":
		h.GrantsStamp = newStamp()
	}
}

func compareGrants(a, b Grant) int {
	return cmp.Or(cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Level.rank(), b.Level.rank()), cmp.Compare(a.Ref, b.Ref))
}

// HeldGrant is a grant of a user or a team.
type HeldGrant struct {
	Holder Holder
	Grant
}

// Held pairs each grant with its holder.
func (h Holder) Held(grants []Grant) (held []HeldGrant) {
	for _, g := range grants {
		held = append(held, HeldGrant{h, g})
	}
	return held
}

// updateHolding is Watched.Update for the grants of a holder that must exist.
func (c *Credentials) updateHolding(ctx context.Context, holder Holder, change func(*Holding) error) (changed bool, err error) {
	if !holder.IsTeam {
		return c.changes.commit(ctx, func(d *draft) error {
			return c.editUser(ctx, d, holder.Name, func(u *User) error { return change(&u.Holding) })
		})
	}
	return c.team(holder.Name).Update(ctx, func(t *Team) error {
		if !t.exists() {
			return noSuchTeam(holder.Name)
		}
		return change(&t.Holding)
	})
}

// AddGrants gives grants to a user or a team, and returns all that it then has.
func (c *Credentials) AddGrants(ctx context.Context, by Caller, holder Holder, grants []Grant) (all []Grant, err error) {
	if err := by.MayManageServer(); err != nil {
		return nil, err
	}
	if len(grants) == 0 || len(grants) > maxHeldGrants {
		return nil, fault.Errorf(fault.BadRequest, "give 1 to %d grants", maxHeldGrants)
	}
	var added []Grant
	changed, err := c.updateHolding(ctx, holder, func(h *Holding) error {
		before := h.Grants
		h.setGrants(slices.Concat(before, grants))
		all = h.Grants
		added = without(all, before)
		if len(all) > maxHeldGrants {
			return fault.Errorf(fault.Conflict, "refused: a user or a team may have %d grants: use patterns, or more teams", maxHeldGrants)
		}
		return nil
	})
	return all, c.recordGiving(ctx, changed, err, grantEvent("grant-add", by, holder, added))
}

// RemoveGrants takes the grants that a filter selects from a user or a team, and returns them.
func (c *Credentials) RemoveGrants(ctx context.Context, by Caller, holder Holder, filter GrantFilter) (removed []Grant, err error) {
	if err := by.MayManageServer(); err != nil {
		return nil, err
	}
	changed, err := c.updateHolding(ctx, holder, func(h *Holding) error {
		kept := slices.DeleteFunc(slices.Clone(h.Grants), filter.selects)
		removed = without(h.Grants, kept)
		if len(removed) == 0 {
			return fault.Errorf(fault.NotFound, `%s has no such grant for the pattern %s: see "refkeeper grant list"`, holder, filter.wanted.Repo)
		}
		h.setGrants(kept)
		return nil
	})
	return removed, c.recordTaking(ctx, changed, err, grantEvent("grant-remove", by, holder, removed))
}

func grantEvent(action string, by Caller, holder Holder, grants []Grant) auditlog.Event {
	event := auditlog.Event{Action: action, Actor: by.Actor, Target: holder.String(), Repos: repoPatterns(grants), Details: map[string]string{"grants": describeGrants(grants)}}
	if !holder.IsTeam {
		event.Users = []string{holder.Name}
	}
	return event
}

// GrantFilter selects the grants that have one pattern of repositories.
type GrantFilter struct {
	wanted           Grant
	anyLevel, anyRef bool
}

// ParseGrantFilter reads a filter as a user types it. An empty level or ref selects any.
func ParseGrantFilter(repoPattern, level, ref string) (GrantFilter, error) {
	wanted, err := ParseGrant(repoPattern, cmp.Or(level, string(Write)), ref)
	return GrantFilter{wanted: wanted, anyLevel: level == "" && ref == "", anyRef: ref == ""}, err
}

func (f GrantFilter) selects(g Grant) bool {
	return g.Repo == f.wanted.Repo && (f.anyLevel || g.Level == f.wanted.Level) && (f.anyRef || g.Ref == f.wanted.Ref)
}

// heldRecord is the record of a user or a team, as a list of grants sees it.
type heldRecord struct {
	holder Holder
	Holding
	exists bool
}

func (r heldRecord) indexKeys() []string { return r.holderKeys(r.holder) }

func (c *Credentials) readHolder(ctx context.Context, holder Holder) (heldRecord, error) {
	if holder.IsTeam {
		t, err := c.team(holder.Name).read(ctx)
		return heldRecord{holder, t.Holding, t.exists()}, err
	}
	u, err := c.user(holder.Name).read(ctx)
	return heldRecord{holder, u.Holding, u.exists()}, err
}

// HeldGrants returns a page of the grants of one holder, or of all if only is zero, in order of holder and pattern.
// If more may follow, it returns next, which the caller passes as after.
func (c *Credentials) HeldGrants(ctx context.Context, by Caller, only Holder, after string, limit int) (page []HeldGrant, next string, err error) {
	if err := c.beginList(ctx, by); err != nil {
		return nil, "", err
	}
	last, err := parseGrantCursor(after)
	if err != nil {
		return nil, "", err
	}
	records, next, err := c.holderPage(ctx, only, last, limit)
	if err != nil {
		return nil, "", err
	}
	for _, r := range records {
		for _, held := range r.holder.Held(r.Grants) {
			if held.Holder == last.Holder && compareGrants(held.Grant, last.Grant) <= 0 {
				continue
			}
			if len(page) == limit {
				return page, page[limit-1].cursor(), nil
			}
			page = append(page, held)
		}
	}
	return page, next, nil
}

// holderPage returns the records that may have the grants after last. If there may be more, next is the cursor
// that follows all their grants.
func (c *Credentials) holderPage(ctx context.Context, only Holder, last HeldGrant, limit int) (records []heldRecord, next string, err error) {
	if only != (Holder{}) {
		r, err := c.readHolder(ctx, only)
		switch {
		case err != nil || r.exists:
			return []heldRecord{r}, "", err
		case only.IsTeam:
			return nil, "", noSuchTeam(only.Name)
		}
		return nil, "", noSuchUser(only.Name)
	}
	after := ""
	switch {
	case last.Repo != "": // The last holder may have more grants.
		after = keys.HolderIndexPrefix + keyPart(last.Holder.String())
	case last.Holder != Holder{}:
		after = keyAfter(keys.HolderIndexPrefix, last.Holder.String())
	}
	records, lastName, err := indexPage(ctx, c.store, keys.HolderIndexPrefix, after, limit+1, func(ctx context.Context, name string) (heldRecord, error) {
		holder, err := ParseHolder(name)
		if err != nil {
			return heldRecord{}, err
		}
		return c.readHolder(ctx, holder)
	})
	return records, encodeGrantCursor(lastName), err
}

// A cursor is a holder, followed by a grant unless all that holder's grants have been listed.
func encodeGrantCursor(fields ...string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(strings.Join(fields, "\n")))
}

func (g HeldGrant) cursor() string {
	return encodeGrantCursor(g.Holder.String(), g.Repo, string(g.Level), g.Ref)
}

func parseGrantCursor(cursor string) (last HeldGrant, _ error) {
	if cursor == "" {
		return last, nil
	}
	text, decodeErr := base64.RawURLEncoding.DecodeString(cursor)
	fields := append(strings.Split(string(text), "\n"), "", "", "")
	holder, err := ParseHolder(fields[0])
	if decodeErr != nil || err != nil {
		return last, fault.New(fault.BadRequest, `bad request: after must be the "next" of an earlier page`)
	}
	return HeldGrant{holder, Grant{Repo: fields[1], Level: Level(fields[2]), Ref: fields[3]}}, nil
}
