package keys

// Trusts is the record of all trusts: the rules by which a JWT works as a password. It is of the kind PeoplePrefix.
const Trusts = PeoplePrefix + "trusts"
