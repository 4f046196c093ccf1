package wire

// NewKey asks for an SSH key to be let in. PublicKey is the text of its file.
type NewKey struct {
	NewCredential
	PublicKey string `json:"public_key"`
}

// Key describes an SSH key. PublicKey is a line of authorized_keys without its comment.
type Key struct {
	Credential
	Fingerprint string `json:"fingerprint"`
	PublicKey   string `json:"public_key"`
	Comment     string `json:"comment,omitempty"`
}

// RemovedKey is the answer to a key's removal.
type RemovedKey struct {
	Key
	RemainingWebhooks
}

// Keys is a page of them. Next is the next page's "after".
type Keys struct {
	Keys []Key  `json:"keys"`
	Next string `json:"next,omitempty"`
}
