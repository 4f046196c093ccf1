// Package replay has a real server repeat the merges of a real repository, and compares each result with that of
// "git merge-tree". Run it with "make replay REPOSITORY=PATH".
package replay
