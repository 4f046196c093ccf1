package keys

// These keys hold the audit log: see package auditlog.
const (
	AuditSegmentPrefix = "audit/segments/"
	AuditCheckedPrefix = "audit/checked/"
)
