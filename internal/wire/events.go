package wire

import "time"

// Events is a page of them, oldest first. Next is the next request's "after", and
// More says that it will not have to wait.
type Events struct {
	Events []RepoEvent `json:"events"`
	Next   string      `json:"next"`
	More   bool        `json:"more"`
}

// RepoEvent is one transaction, and the body of a webhook's request. Those
// published together share a Seq and a Digest, which are their manifest's.
type RepoEvent struct {
	ID string `json:"id"`
	// Type is the transaction's action, or "gap".
	Type         string    `json:"type"`
	Timestamp    time.Time `json:"timestamp"`
	Repository   string    `json:"repository"`
	RepositoryID string    `json:"repository_id"`
	Seq          uint64    `json:"seq"`
	Digest       string    `json:"digest"`
	// An event has either Data or Gap.
	Data *LogEntry `json:"data,omitempty"`
	Gap  *Gap      `json:"gap,omitempty"`
}

// Gap says that a webhook may have missed events, from those that follow After
// to those of its own event's Seq.
type Gap struct {
	After uint64 `json:"after"`
	// Reason is "not_retained", "other_history" or "damaged".
	Reason string `json:"reason"`
}

// AddWebhook asks for a repository's events to be sent to a URL.
type AddWebhook struct {
	URL string `json:"url"`
}

// Webhook is a receiver, and how delivery to it stands.
type Webhook struct {
	ID  string `json:"id"`
	URL string `json:"url"`
	// Secret is in the answer to AddWebhook, and in no other.
	Secret    string    `json:"secret,omitempty"`
	User      string    `json:"user"`
	CreatedAt time.Time `json:"created_at"`
	// State is "ok", "retrying", "disabled" or "damaged".
	State string `json:"state"`
	// Seq is the change up to which all is delivered. Behind counts the later
	// ones, and LagSeconds is the age of the oldest of those.
	Seq        uint64 `json:"seq"`
	Behind     uint64 `json:"behind"`
	LagSeconds int64  `json:"lag_seconds"`
	// LastError outlasts a later success.
	LastError     string    `json:"last_error,omitempty"`
	LastErrorAt   time.Time `json:"last_error_at,omitzero"`
	NextAttemptAt time.Time `json:"next_attempt_at,omitzero"`
}

// AddedWebhook is a webhook and who added it. Credential is empty if that was not recorded.
type AddedWebhook struct {
	Repository string    `json:"repository"`
	ID         string    `json:"id"`
	URL        string    `json:"url"`
	User       string    `json:"user"`
	Credential string    `json:"credential,omitempty"`
	CreatedAt  time.Time `json:"created_at"`
}

// Webhooks are all of one repository's, oldest first.
type Webhooks struct {
	Webhooks []Webhook `json:"webhooks"`
}
