package trust

import (
	"encoding/json"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/issuer"
	"github.com/refkeeper/refkeeper/internal/base/codec"
)

// grantsClaim is the claim by which a JWT gives up some of what its trusts grant.
const grantsClaim = "refkeeper_grants"

// narrow returns what both the grants and the token's own claim allow. A claim that cannot be understood in full
// refuses the token, since its signer meant to limit it.
func narrow(grants []access.Grant, token *issuer.Token) ([]access.Grant, error) {
	claim, found := token.All[grantsClaim]
	if !found {
		return grants, nil
	}
	encoded, _ := json.Marshal(claim) // It was decoded from JSON.
	var asked []access.Grant
	if codec.DecodeJSON(encoded, &asked) != nil || len(asked) == 0 || len(asked) > maxGrants {
		return nil, issuer.Refusef(`its %s claim is not a list of 1 to %d objects with only "repo", "access" and optionally "ref"`, grantsClaim, maxGrants)
	}
	for i, g := range asked {
		var err error
		if asked[i], err = access.ParseGrant(g.Repo, string(g.Level), g.Ref); err != nil {
			return nil, issuer.Refusef("item %d of its %s claim is not a grant (%s)", i+1, grantsClaim, err.Error())
		}
	}
	both := access.Intersect(grants, asked)
	if len(both) == 0 {
		return nil, issuer.Refusef("its %s claim names no repository that it is trusted with", grantsClaim)
	}
	return both, nil
}
