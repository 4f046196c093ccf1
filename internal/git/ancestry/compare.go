package ancestry

import (
	"cmp"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Comparison says how the histories of two commits, ours and theirs, are related.
type Comparison struct {
	// Bases are the merge bases. If there are several and dates are wrong, they may include an ancestor of another.
	Bases []object.ID
	// Theirs are the commits that only theirs reaches, each after its parents. If they include a merge and dates
	// are wrong, they may also include an ancestor of a base.
	Theirs []Commit
}

// Commit is a commit's place in the history.
type Commit struct {
	ID, Tree object.ID
	Parents  []object.ID
}

// marks say which commits are known to reach a commit.
type marks uint8

const (
	belowOurs marks = 1 << iota
	belowTheirs
	// belowBase is for the ancestors of a commit that has both other marks.
	belowBase

	belowBoth = belowOurs | belowTheirs
)

type node struct {
	Commit
	time  int64
	marks marks
	// followed says that the parents have been read, and have the node's marks.
	followed bool
	// listed and visitedParents are the progress of listTheirs.
	listed         bool
	visitedParents int
}

// Compare follows the parents of both commits, newest first, until only the ancestors of merge bases are left.
// It reads about twice as many commits as lie between the two and their bases.
func Compare(f object.Format, read Read, ours, theirs object.ID) (Comparison, error) {
	c := &comparison{format: f, read: read, nodes: map[object.ID]*node{}}
	err := cmp.Or(c.mark(ours, belowOurs), c.mark(theirs, belowTheirs))
	var followed []*node
	for err == nil && c.open > 0 {
		newest := c.queue[len(c.queue)-1]
		c.queue = c.queue[:len(c.queue)-1]
		followed = append(followed, newest)
		err = c.follow(newest)
	}
	if err != nil {
		return Comparison{}, err
	}
	result := Comparison{Theirs: c.listTheirs(c.nodes[theirs])}
	for _, n := range followed {
		if n.marks == belowBoth {
			result.Bases = append(result.Bases, n.ID)
		}
	}
	return result, nil
}

// comparison is one call of Compare.
type comparison struct {
	format object.Format
	read   Read
	nodes  map[object.ID]*node
	// queue has the nodes that are not yet followed, oldest first. open counts those of them that are not belowBase.
	queue []*node
	open  int
}

func (c *comparison) follow(n *node) error {
	n.followed = true
	if n.marks&belowBase == 0 {
		c.open--
	}
	for _, parent := range n.Parents {
		if err := c.mark(parent, n.marks.ofParents()); err != nil {
			return err
		}
	}
	return nil
}

func (m marks) ofParents() marks {
	if m&belowBoth == belowBoth {
		return m | belowBase
	}
	return m
}

// mark adds marks to a commit, and at once to all its ancestors that have been read. Otherwise, among commits
// of the same second, the marks of one side would chase those of the other down the history.
func (c *comparison) mark(id object.ID, added marks) error {
	first, err := c.node(id)
	if err != nil {
		return err
	}
	for changed := c.addMarks(nil, first, added); len(changed) > 0; {
		child := changed[len(changed)-1]
		changed = changed[:len(changed)-1]
		for _, parent := range child.Parents {
			if n := c.nodes[parent]; n != nil {
				changed = c.addMarks(changed, n, child.marks.ofParents())
			}
		}
	}
	return nil
}

// addMarks appends n to changed if its parents must get the marks too.
func (c *comparison) addMarks(changed []*node, n *node, added marks) []*node {
	added &^= n.marks
	n.marks |= added
	if added&belowBase != 0 && !n.followed {
		c.open--
	}
	if added != 0 && n.followed {
		changed = append(changed, n)
	}
	return changed
}

// node returns a commit's node. It reads and queues a commit that it has not seen.
func (c *comparison) node(id object.ID) (*node, error) {
	if n := c.nodes[id]; n != nil {
		return n, nil
	}
	o, err := c.read(id)
	if err != nil {
		return nil, err
	}
	n := &node{Commit: Commit{ID: id}, time: object.CommitTime(o.Data)}
	n.Tree, n.Parents, err = c.format.TreeAndParents(o)
	if err != nil {
		return nil, err
	}
	place, _ := slices.BinarySearchFunc(c.queue, n, func(a, b *node) int { return cmp.Compare(a.time, b.time) })
	c.queue = slices.Insert(c.queue, place, n)
	c.nodes[id] = n
	c.open++
	return n, nil
}

// listTheirs lists the commits from tip down that have only the mark belowTheirs, each after its parents.
func (c *comparison) listTheirs(tip *node) (commits []Commit) {
	unlisted := func(id object.ID) bool { return c.nodes[id].marks == belowTheirs && !c.nodes[id].listed }
	if !unlisted(tip.ID) {
		return nil
	}
	for path := []*node{tip}; len(path) > 0; {
		n := path[len(path)-1]
		if i := slices.IndexFunc(n.Parents[n.visitedParents:], unlisted); i >= 0 {
			n.visitedParents += i
			path = append(path, c.nodes[n.Parents[n.visitedParents]])
			continue
		}
		path = path[:len(path)-1]
		n.listed = true
		commits = append(commits, n.Commit)
	}
	return commits
}
