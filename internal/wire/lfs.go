package wire

// PurgeLFS asks for an LFS object to be purged.
type PurgeLFS struct {
	OID    string `json:"oid"`
	DryRun bool   `json:"dry_run,omitempty"`
}

// PurgedLFS is what a purge freed, or would. Inherited says that the repository has
// lost the object, whose bytes stay with the one that it was forked from.
type PurgedLFS struct {
	OID       string `json:"oid"`
	Keys      int64  `json:"keys"`
	Bytes     int64  `json:"bytes"`
	Inherited bool   `json:"inherited"`
	// Missing says that the object was lost or never uploaded, and is now written off.
	Missing bool `json:"missing,omitempty"`
	DryRun  bool `json:"dry_run"`
}
