package keys

const (
	// CataloguePrefix begins the keys of the catalogue, from which repositories are listed.
	CataloguePrefix = "catalogue/"
	// CatalogueComplete exists once every repository has its entries in the catalogue.
	CatalogueComplete = CataloguePrefix + "complete"
)
