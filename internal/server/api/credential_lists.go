package api

import (
	"strings"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
)

func (h *Handler) listTokens(c *call) (result api.Tokens, err error) {
	query, err := c.credentialQuery()
	if err != nil {
		return result, err
	}
	tokens, next, err := h.Credentials.Tokens(c.Ctx, c.Caller, query)
	return api.Tokens{Tokens: describeEach(tokens, describeCredential), Next: string(next)}, err
}

func (h *Handler) listKeys(c *call) (result api.Keys, err error) {
	query, err := c.credentialQuery()
	if err != nil {
		return result, err
	}
	keys, next, err := h.Credentials.Keys(c.Ctx, c.Caller, query)
	return api.Keys{Keys: describeEach(keys, describeKey), Next: string(next)}, err
}

func (c *call) credentialQuery() (access.ListQuery, error) {
	after := c.Query("after")
	if id, valid := access.IDOfToken(after); after != "" && (!valid || string(id) != after) {
		return access.ListQuery{}, errBadCursor
	}
	return access.ListQuery{User: strings.TrimSpace(c.Query("user")), After: access.ID(after), Limit: c.limit}, nil
}
