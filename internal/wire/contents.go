package wire

import "time"

// Ref is a name and the object that it points at. Peeled is what is behind an
// annotated tag.
type Ref struct {
	Name   string `json:"name"`
	ID     string `json:"id"`
	Peeled string `json:"peeled,omitempty"`
}

// Refs is a page of them, by name. Next is the next page's "after".
type Refs struct {
	Refs []Ref  `json:"refs"`
	Next string `json:"next,omitempty"`
}

// SetRef asks for a ref to point at the revision New. Old is the id that it must
// have now, or is empty if it must not exist.
type SetRef struct {
	Old string `json:"old,omitempty"`
	New string `json:"new"`
}

// Person is an author or a committer.
type Person struct {
	Name  string    `json:"name"`
	Email string    `json:"email"`
	Time  time.Time `json:"time,omitzero"`
}

// Commit describes one commit.
type Commit struct {
	ID        string   `json:"id"`
	Tree      string   `json:"tree"`
	Parents   []string `json:"parents"`
	Author    Person   `json:"author"`
	Committer Person   `json:"committer"`
	Message   string   `json:"message"`
}

// Commits is a page of history. Next is the next page's "after".
type Commits struct {
	Commits []Commit `json:"commits"`
	Next    string   `json:"next,omitempty"`
}

// Tree is a page of the directory with that ID. Next is the next page's "after".
type Tree struct {
	ID      string      `json:"id"`
	Entries []TreeEntry `json:"entries"`
	Next    string      `json:"next,omitempty"`
}

// TreeEntry is a blob, a tree or, for a submodule, a commit. Only a blob has a size.
type TreeEntry struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Mode string `json:"mode"`
	ID   string `json:"id"`
	Size int64  `json:"size"`
}

// Changes is a page of the files that differ between the ids From and To. Next is
// the next page's "after".
type Changes struct {
	From    string   `json:"from"`
	To      string   `json:"to"`
	Changes []Change `json:"changes"`
	Next    string   `json:"next,omitempty"`
}

// Change is how one file differs. OldPath is set if it was renamed.
type Change struct {
	Status    string `json:"status"`
	Path      string `json:"path"`
	Mode      string `json:"mode,omitempty"`
	ID        string `json:"id,omitempty"`
	OldPath   string `json:"old_path,omitempty"`
	OldMode   string `json:"old_mode,omitempty"`
	OldID     string `json:"old_id,omitempty"`
	Additions int    `json:"additions"`
	Deletions int    `json:"deletions"`
	Binary    bool   `json:"binary"`
}

// MaxCommitBody is the size of the largest NewCommit, as JSON.
const MaxCommitBody = 32 << 20

// NewCommit asks for a commit on a branch that is at Parent, or on a new branch
// that starts From a revision or is an Orphan.
type NewCommit struct {
	Branch     string `json:"branch,omitempty"`
	Parent     string `json:"parent,omitempty"`
	From       string `json:"from,omitempty"`
	Orphan     bool   `json:"orphan,omitempty"`
	Message    string `json:"message"`
	Author     Person `json:"author,omitzero"`
	Committer  Person `json:"committer,omitzero"`
	Changes    []Edit `json:"changes"`
	AllowEmpty bool   `json:"allow_empty,omitempty"`
}

// Edit writes a file from text or from bytes, or changes only its Mode, or deletes a path.
type Edit struct {
	Path    string  `json:"path"`
	Content *string `json:"content,omitempty"`
	Bytes   []byte  `json:"content_base64,omitzero"`
	Mode    string  `json:"mode,omitempty"`
	Delete  bool    `json:"delete,omitempty"`
}

// Committed is a new commit, and the move of its branch.
type Committed struct {
	Commit Commit `json:"commit"`
	Update Update `json:"update"`
}
