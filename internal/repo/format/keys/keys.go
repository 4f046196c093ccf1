// Package keys lists every kind of key that a store can hold, and says how each is backed up
// (Copy), moved from the ledger tier's log to the bucket (Drain), checked for damage (Check) and
// deleted (Sweep). The code that does those things calls KindOf, so a new kind needs only its row
// in the table below.
package keys

import (
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/store/record"
)

// These keys belong to no repository. The formats page of the manual says what each holds.
const (
	Format        = "format"
	NamePrefix    = "names/"
	Retention     = "settings/retention"
	HostKey       = "settings/ssh-host-key"
	OtherHostKeys = "settings/ssh-other-host-keys" // The first release expects only one key in HostKey.
	PatrolClock   = "upkeep/clock"
	CopyState     = "copy/state"
	ReceiptPrefix = "copy/receipts/"

	AccessPrefix  = "access/"
	Admin         = "access/admin"
	SSHKeyPrefix  = "access/keys/"
	Revocations   = "access/revocations"
	SessionPrefix = "access/sessions/"
	SigningKey    = "access/signing-key"
	// A duplicate is written after its original and sorts before it, so a listing that
	// finds the duplicate finds the original too.
	TokenPrefix            = "access/tokens/"
	DuplicateTokenPrefix   = "access/duplicates/tokens/"
	RevokedPrefix          = "access/revoked/"
	DuplicateRevokedPrefix = "access/duplicates/revoked/"

	CredentialIndexPrefix   = "access/index/"
	CredentialIndexComplete = CredentialIndexPrefix + "complete"

	WebhookPrefix          = "webhooks/hooks/"
	WebhookIndexPrefix     = "webhooks/index/"
	WebhookChanges         = "webhooks/news"
	DuplicateWebhookPrefix = "webhooks/duplicates/"

	ExpiryPrefix = "forks/expiries/"
)

// A repository's key is RepoPrefix, its id, a slash and one of these.
const (
	RepoPrefix = "repos/"

	Pointer           = "pointer"
	Turns             = "turns"
	NoPointerSince    = "unborn"
	ManifestPrefix    = "manifests/"
	PackPrefix        = "packs/"
	IndexPrefix       = "indexes/"
	BitmapPrefix      = "bitmaps/"
	OrderPrefix       = "orders/"
	GraphPrefix       = "graphs/"
	BlocksPrefix      = "blocks/"
	TablePrefix       = "refs/"
	JournalPrefix     = "journals/"
	InheritancePrefix = "inheritances/"
	PinPrefix         = "pins/"
	PinWitnessPrefix  = "pin-witnesses/"
	LFSPrefix         = "lfs/"
	HoldPrefix        = "lfs-holds/"
	HoldWitnessPrefix = "lfs-hold-witnesses/"
	LockPrefix        = "lfs-locks/"

	// repo stands for the prefix of a repository's keys in the table.
	repo = RepoPrefix + "ID/"
)

var kinds = []Kind{
	// A name passes to a new repository only after the old one's tombstone, so pointers are drained first.
	{repo + Pointer, Mutable, CopyWithRepository, DrainFirst, CheckByWriter, SweepNever},
	{repo + Turns, Mutable, CopyNever, DrainPolled, CheckAndReset, SweepNever},
	{repo + NoPointerSince, Mutable, CopyNever, DrainPlain, CheckAndReset, SweepNever},
	{repo + LockPrefix, Mutable, CopyWithRepository, DrainPolledWithWitness, CheckByWriter, SweepNever},
	{repo + ManifestPrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByEpoch},
	{repo + PackPrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByEpoch},
	{repo + IndexPrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByEpoch},
	{repo + BitmapPrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByEpoch},
	{repo + OrderPrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByEpoch},
	{repo + GraphPrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByEpoch},
	{repo + BlocksPrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByEpoch},
	{repo + TablePrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByEpoch},
	{repo + JournalPrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByEpoch},
	{repo + InheritancePrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByEpoch},
	{repo + PinPrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByWriter},
	{repo + PinWitnessPrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByWriter},
	{repo + LFSPrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByWriter},
	{repo + HoldPrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByWriter},
	{repo + HoldWitnessPrefix, Immutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepByWriter},
	// A sweep verifies a summary before it uses it, and replaces it.
	{repo + SummaryPrefix, Immutable, CopyNever, DrainPlain, CheckNotByNodes, SweepByWriter},
	{NamePrefix, Mutable, CopyWithRepository, DrainPlain, CheckByWriter, SweepNever},

	{Format, Mutable, CopyFirst, DrainPlain, CheckByWriter, SweepNever},
	{record.WitnessPrefix, Mutable, CopyLast, DrainPlain, CheckAndReset, SweepNever},
	{Retention, Mutable, CopySetting, DrainPlain, CheckByWriter, SweepNever},
	{HostKey, Mutable, CopySetting, DrainPlain, CheckByWriter, SweepNever},
	{OtherHostKeys, Mutable, CopySetting, DrainPolled, CheckByWriter, SweepNever},
	{PatrolClock, Mutable, CopyNever, DrainPlain, CheckAndReset, SweepNever},
	{PatrolPrefix, Mutable, CopyNever, DrainPlain, CheckAndReset, SweepNever},
	{CopyState, Mutable, CopyNever, DrainPlain, CheckAndReset, SweepNever},
	{ReceiptPrefix, Immutable, CopyNever, DrainPlain, CheckEmpty, SweepByWriter},

	{Admin, Mutable, CopySetting, DrainPlain, CheckByWriter, SweepNever},
	{SSHKeyPrefix, Mutable, CopyPlain, DrainPlain, CheckByWriter, SweepNever},
	{TokenPrefix, Immutable, CopyPlain, DrainPlain, CheckByWriter, SweepByWriter},
	{DuplicateTokenPrefix, Immutable, CopyPlain, DrainPlain, CheckByWriter, SweepByWriter},
	{RevokedPrefix, Immutable, CopyPlain, DrainPlain, CheckEmpty, SweepByWriter},
	{DuplicateRevokedPrefix, Immutable, CopyPlain, DrainPlain, CheckEmpty, SweepByWriter},
	// A copy deletes nothing and is not atomic, so a node that serves one builds this index again.
	{CredentialIndexPrefix, Immutable, CopyNever, DrainPlain, CheckEmpty, SweepByWriter},
	// This record only tells nodes that something was revoked. The revocations themselves are the
	// two kinds above.
	{Revocations, Mutable, CopyUncompared, DrainPolledWithWitness, CheckByWriter, SweepNever},
	{PeoplePrefix, Mutable, CopyPlain, DrainPlain, CheckByWriter, SweepNever},
	{PeopleIndexPrefix, Immutable, CopyPlain, DrainPlain, CheckEmpty, SweepByWriter},
	// A copy must not revive a session that has ended. Without these keys, users only have to sign
	// in again.
	{SessionPrefix, Mutable, CopyNever, DrainPlain, CheckByWriter, SweepNever},
	{SigningKey, Mutable, CopyNever, DrainPlain, CheckByWriter, SweepNever},

	// Restoring an earlier value of a webhook loses no event. It only makes some events go out
	// again.
	{WebhookPrefix, Mutable, CopyOverwrite, DrainPlain, CheckByWriter, SweepNever},
	{WebhookIndexPrefix, Mutable, CopyPlain, DrainPlain, CheckByWriter, SweepNever},
	{WebhookChanges, Mutable, CopyPlain, DrainPolled, CheckByWriter, SweepNever},
	{DuplicateWebhookPrefix, Immutable, CopyPlain, DrainPlain, CheckEmpty, SweepByWriter},

	{ExpiryPrefix, Immutable, CopyPlain, DrainPlain, CheckEmpty, SweepByWriter},
	// A copy deletes nothing, so entries would pile up there. A node that serves the copy builds its catalogue again.
	{CataloguePrefix, Immutable, CopyNever, DrainPlain, CheckEmpty, SweepByWriter},

	{Quotas, Mutable, CopyPlain, DrainPolledWithWitness, CheckByWriter, SweepNever},
	// The patrol rebuilds the index of usage from what the store holds.
	{UsagePrefix, Mutable, CopyNever, DrainPlain, CheckAndReset, SweepNever},
	{UsageListPrefix, Immutable, CopyNever, DrainPlain, CheckEmpty, SweepByWriter},

	{AuditSegmentPrefix, Immutable, CopyPlain, DrainPlain, CheckByWriter, SweepByWriter},
	// This record says which manifests have their entries in this store's audit log. Without it they are checked again.
	{AuditCheckedPrefix, Mutable, CopyNever, DrainPlain, CheckAndReset, SweepNever},

	// The packages under ledger cannot import this one, so they spell out these keys themselves.
	{"cluster/roster", Mutable, CopyNever, DrainNever, CheckNotByNodes, SweepNever},
	{"cluster/tier", Mutable, CopyNever, DrainNever, CheckNotByNodes, SweepNever},
	{"cluster/scrub", Mutable, CopyNever, DrainNever, CheckNotByNodes, SweepNever},
	{"cluster/logs/", Mutable, CopyNever, DrainNever, CheckNotByNodes, SweepNever},
	{"cluster/guests/", Immutable, CopyNever, DrainNever, CheckNotByNodes, SweepByWriter},
	{"cluster/spilled/", Immutable, CopyNever, DrainNever, CheckNotByNodes, SweepByWriter},
}

// unknownKinds say how to treat a key that a newer program wrote. Such a key is never deleted.
var unknownKinds = []Kind{
	{"cluster/", Unknown, CopyNever, DrainNever, CheckNotByNodes, SweepNever},
	{"copy/", Unknown, CopyNever, DrainPlain, CheckNotByNodes, SweepNever},
	{RepoPrefix, Unknown, CopyWithRepository, DrainPlain, CheckByWriter, SweepNever},
}

// All returns the kinds that this program knows.
func All() []Kind { return slices.Clone(kinds) }

// KindOf returns the kind of a key. Its Space is Unknown if this program does not know it.
func KindOf(key string) Kind {
	if rest, ok := strings.CutPrefix(key, RepoPrefix); ok {
		_, rest, _ = strings.Cut(rest, "/")
		key = repo + rest
	}
	for _, table := range [][]Kind{kinds, unknownKinds} {
		for _, kind := range table {
			if key == kind.Name || strings.HasSuffix(kind.Name, "/") && strings.HasPrefix(key, kind.Name) {
				return kind
			}
		}
	}
	return Kind{"", Unknown, CopyPlain, DrainPlain, CheckByWriter, SweepNever}
}

// DrainsFirst reports whether the ledger tier is to drain a mutable key before the others.
func DrainsFirst(key string) bool { return KindOf(key).Drain == DrainFirst }

// IsPolled reports whether a mutable key is read so often that the ledger tier is to remember its
// absence.
func IsPolled(key string) bool {
	subject, isWitness := strings.CutPrefix(key, record.WitnessPrefix)
	drain := KindOf(subject).Drain
	return drain == DrainPolledWithWitness || drain == DrainPolled && !isWitness
}
