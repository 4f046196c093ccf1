package wire

import "time"

// Grant gives access to the repositories that a pattern stands for.
type Grant struct {
	Repo   string `json:"repo"`
	Access string `json:"access"`
	Ref    string `json:"ref,omitempty"`
}

// NewCredential asks for a token, or is part of asking for a key. Expires is a duration.
type NewCredential struct {
	User    string  `json:"user,omitempty"`
	Grants  []Grant `json:"grants"`
	Expires string  `json:"expires,omitempty"`
}

// Credential describes a token or a key. MadeBy is the id of the credential that
// made it, unless the server's admin did.
type Credential struct {
	ID        string    `json:"id"`
	User      string    `json:"user"`
	Grants    []Grant   `json:"grants"`
	MadeBy    string    `json:"made_by,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// NewToken is the only answer that holds a token.
type NewToken struct {
	Credential
	Token string `json:"token"`
}

// RemainingWebhooks lists the webhooks added by a revoked credential or its descendants. They
// go on delivering. WebhooksError says why the list may be incomplete.
type RemainingWebhooks struct {
	Webhooks      []AddedWebhook `json:"webhooks"`
	WebhooksError string         `json:"webhooks_error,omitempty"`
}

// RevokedToken is the answer to a token's revocation.
type RevokedToken struct {
	Credential
	RemainingWebhooks
}

// Tokens is a page of them. Next is the next page's "after".
type Tokens struct {
	Tokens []Credential `json:"tokens"`
	Next   string       `json:"next,omitempty"`
}

// The values of a Visibility.
const (
	Public  = "public"
	Private = "private"
)

// Visibility asks for a repository to be Public or Private.
type Visibility struct {
	Visibility string `json:"visibility"`
}

// Rule protects the refs that a pattern stands for.
type Rule struct {
	Ref   string   `json:"ref"`
	Allow []string `json:"allow,omitempty"`
}

// Rules are all those of a repository.
type Rules struct {
	Rules []Rule `json:"rules"`
}
