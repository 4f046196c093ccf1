package object

import "strconv"

// Type is an object's type, numbered as in a pack.
type Type uint8

// The types of object.
const (
	Commit Type = 1
	Tree   Type = 2
	Blob   Type = 3
	Tag    Type = 4
)

// ParseType reads Git's name for a type.
func ParseType(name string) (Type, bool) {
	for t := Commit; t <= Tag; t++ {
		if t.String() == name {
			return t, true
		}
	}
	return 0, false
}

// Valid reports whether t is one of the four types.
func (t Type) Valid() bool {
	return Commit <= t && t <= Tag
}

// String is Git's name for the type.
func (t Type) String() string {
	switch t {
	case Commit:
		return "commit"
	case Tree:
		return "tree"
	case Blob:
		return "blob"
	case Tag:
		return "tag"
	}
	return "type " + strconv.Itoa(int(t))
}

// Object is a whole object in memory.
type Object struct {
	ID   ID
	Type Type
	Data []byte
}

// Link is one object's reference to another, with the type that it expects.
type Link struct {
	ID   ID
	Type Type
}
