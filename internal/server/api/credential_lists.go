package api

import (
	"slices"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
)

func (h *Handler) listTokens(c *call) (result api.Tokens, err error) {
	after, err := c.credentialCursor()
	if err != nil {
		return result, err
	}
	tokens, next, err := h.Credentials.Tokens(c.Ctx, c.Caller, after, c.limit)
	return api.Tokens{Tokens: describeEach(tokens, describeCredential), Next: string(next)}, err
}

func (h *Handler) listKeys(c *call) (result api.Keys, err error) {
	after, err := c.credentialCursor()
	if err != nil {
		return result, err
	}
	keys, err := h.Credentials.Keys(c.Ctx, c.Caller)
	if err != nil {
		return result, err
	}
	keys = slices.DeleteFunc(keys, func(k *access.Key) bool { return k.ID <= after })
	if len(keys) > c.limit {
		keys = keys[:c.limit]
		result.Next = string(keys[c.limit-1].ID)
	}
	result.Keys = describeEach(keys, describeKey)
	return result, nil
}

// credentialCursor parses the cursor of a list of tokens or keys.
func (c *call) credentialCursor() (access.ID, error) {
	text := c.Query("after")
	if id, valid := access.IDOfToken(text); text != "" && (!valid || string(id) != text) {
		return "", errBadCursor
	}
	return access.ID(text), nil
}
