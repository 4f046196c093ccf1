package keys

// These keys hold users and teams.
const (
	PeoplePrefix = "access/people/"
	UserPrefix   = PeoplePrefix + "users/"
	TeamPrefix   = PeoplePrefix + "teams/"
	LinkPrefix   = PeoplePrefix + "links/"

	// The keys under PeopleIndexPrefix are empty. They lead to records and tokens, and never decide access.
	PeopleIndexPrefix    = "access/people-index/"
	TeamIndexPrefix      = PeopleIndexPrefix + "teams/"
	MemberIndexPrefix    = PeopleIndexPrefix + "members/"
	HolderIndexPrefix    = PeopleIndexPrefix + "holders/"
	SuccessorIndexPrefix = PeopleIndexPrefix + "successors/"
	UsedNamePrefix       = PeopleIndexPrefix + "used-names/"
)
