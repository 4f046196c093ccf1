package publish

// Objects holds the objects that the changes of a draft make.
type Objects struct{}
