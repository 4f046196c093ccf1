package manifest

import (
	"slices"
	"strings"
)

// MaxFormerNames is how many of its former names a repository remembers.
const MaxFormerNames = 32

// RenameIntent says that a rename is under way. The repository keeps its name meanwhile.
type RenameIntent struct {
	To string `cbor:"1,keyasint"`
	// Seq is the manifest that published the intent. It tells apart two intents to take the same name.
	Seq uint64 `cbor:"2,keyasint"`
}

// FormerName is a name that a repository had until it was renamed.
type FormerName struct {
	Name  string `cbor:"1,keyasint"`
	Until Time   `cbor:"2,keyasint"`
}

// NameChange is what a rename did.
type NameChange struct {
	From string `cbor:"1,keyasint"`
	To   string `cbor:"2,keyasint"`
}

// HasName reports whether name is m's name, in any letter case. A tombstone has the name that it was deleted under.
func (m *Manifest) HasName(name string) bool { return strings.EqualFold(m.Name, name) }

// HoldsName reports whether the record of m's name should be bound to its repository.
func (m *Manifest) HoldsName() bool {
	return m.Name != "" && !m.Tombstone.NameReleased && !m.Tombstone.Emptied
}

// WantsName reports whether a rename to name is under way.
func (m *Manifest) WantsName(name string) bool { return strings.EqualFold(m.Renaming.To, name) }

// RenamedAt returns when the repository gave up a former name, or zero if name is not one.
func (m *Manifest) RenamedAt(name string) Time {
	for _, former := range m.FormerNames {
		if strings.EqualFold(former.Name, name) {
			return former.Until
		}
	}
	return 0
}

// EverHadName reports whether name is m's name, or a former one.
func (m *Manifest) EverHadName(name string) bool { return m.HasName(name) || m.RenamedAt(name) != 0 }

// SameName reports whether a repository kept its name between two manifests. It did not if it was renamed and renamed back.
func (m *Manifest) SameName(other *Manifest) bool {
	return m.HasName(other.Name) && slices.Equal(m.FormerNames, other.FormerNames)
}

// SetName renames m at its Time, and ends any rename that is under way.
func (m *Manifest) SetName(name string) {
	if !m.HasName(name) {
		earlier := slices.DeleteFunc(slices.Clone(m.FormerNames), func(f FormerName) bool { return strings.EqualFold(f.Name, name) })
		m.FormerNames = slices.Insert(earlier[:min(len(earlier), MaxFormerNames-1)], 0, FormerName{m.Name, m.Time})
	}
	m.Name = name
	m.Renaming = RenameIntent{}
}
