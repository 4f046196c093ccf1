package keys

const (
	// Quotas is the record of all quotas.
	Quotas = "settings/quotas"
	// UsagePrefix begins the records of what repositories and owners store.
	UsagePrefix = "usage/"
	// UsageListPrefix begins the empty keys from which lists of usage are paged.
	UsageListPrefix = "usage-lists/"
)
