// Package access decides who is calling and what they may do.
//
// Admin checks the server's admin token, Credentials checks tokens and SSH keys, and Sessions checks
// the cookies of browsers. Each returns a Caller, whose grants decide every write. Every read goes
// through a View, which is one snapshot as that Caller may see it.
//
// A credential can create others with the same or fewer grants, and is called their maker. They are for its
// own user, unless it is an issuer: a token with patterns of other users. Revoking a
// credential also revokes all that descend from it. Each server process (node) caches credentials, and
// learns of revocations by polling the recent list: a record of the latest revoked ids. Each revocation
// is also stored as an empty key, its marker. Tokens and markers are stored twice, as an original and a
// duplicate.
//
// A name may have a User record, with grants and with memberships of teams, which have grants too. A credential
// that follows its user has those grants at the time of each request. Nodes cache these records, and learn of
// their changes from the recent list too: see Watched.
package access
