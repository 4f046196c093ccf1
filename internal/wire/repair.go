package wire

// StoreName is the name under which a check or a repair reports on the records that
// belong to no repository. No repository can have it.
const StoreName = "(store)"

// The routes that take a backup's bytes for the key in their query, by PUT.
const (
	ReplaceValueRoute  = "/repair/value"
	ReplaceRecordRoute = "/repair/record"
)

// Checked is the result of a check. A whole repository has no Problems.
type Checked struct {
	Name       string   `json:"name"`
	Manifests  int      `json:"manifests"`
	Values     int      `json:"values"`
	Bytes      int64    `json:"bytes"`
	LFSObjects int      `json:"lfs_objects"`
	LFSBytes   int64    `json:"lfs_bytes"`
	Problems   []string `json:"problems"`
}

// Repair asks for one repository to be repaired.
type Repair struct {
	// To is SEQ or SEQ-DIGEST: the change to go back to.
	To     string `json:"to,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	// Plan, if set, is that of an earlier answer. The repair is refused if it would now do anything else.
	Plan string `json:"plan,omitempty"`
}

// RepairAll asks for every repository to be repaired, and the store's records.
type RepairAll struct {
	DryRun bool `json:"dry_run,omitempty"`
	// Plans, if set, limits the repair to these ids, each with a Plan as in Repair.
	Plans map[string]string `json:"plans,omitempty"`
}

// Repaired is what a repair did to a repository, and what is still wrong with it.
type Repaired struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	Deleted bool   `json:"deleted,omitempty"`
	DryRun  bool   `json:"dry_run"`
	// Done were mended, and Findings are left. A whole repository has no Findings.
	Done     []Finding `json:"done"`
	Findings []Finding `json:"findings"`
	// Plan identifies the fixes of the Findings, if they have any.
	Plan string `json:"plan,omitempty"`
	// Dropped is what going back has dropped, or else what it would.
	Dropped []Dropped `json:"dropped"`
	// Newest is the highest change that is stored, if the pointer is unusable.
	Newest uint64 `json:"newest,omitempty"`
}

// Finding is one thing that is missing or damaged.
type Finding struct {
	Key     string `json:"key,omitempty"`
	Problem string `json:"problem"`
	// Copyable says that a backup's value of Key may take its place.
	Copyable bool `json:"copyable,omitempty"`
	// Fix is what a repair does about it. If there is none, Advice may say what an operator can do.
	Fix    string `json:"fix,omitempty"`
	Advice string `json:"advice,omitempty"`
}

// Dropped is a transaction that going back leaves behind.
type Dropped struct {
	Seq uint64 `json:"seq"`
	// Unreadable says that nothing else is known of the change.
	Unreadable bool     `json:"unreadable,omitempty"`
	Action     string   `json:"action,omitempty"`
	User       string   `json:"user,omitempty"`
	Updates    []Update `json:"updates"`
}
