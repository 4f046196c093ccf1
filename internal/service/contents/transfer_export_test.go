package contents

// These let the tests that run a node, and so cannot be in this package, call a transfer's two halves.
var (
	PackFrom    = (*Writer).packFrom
	CopyLFSFrom = (*Writer).copyLFSFrom
)
