// Package lss is a log-structured store of keys and values in one directory.
//
//	store.lss   root block | root block | segment 0 | segment 1 | ...
//	values/ID   one file for each value too large for the log
//
// The log is a chain of units that runs through the segments. A unit holds
// records, and an index in memory says which record is each key's newest. A
// checkpoint copies the index into the log and names it in the root block.
//
// Four rules keep what was synced:
//
//  1. No page that holds a needed unit is written again. A crash may destroy
//     any page that is being written.
//  2. Whatever names something is written after that thing is synced: a
//     division after its checkpoint, a record after its value's file.
//  3. A segment is reused, or a file removed, only after the records that made
//     it garbage are synced, and never while either division replays through it.
//  4. After a failed write or sync, nothing more is written.
//
// Changes become durable in the order they were made, so a crash leaves the
// store as it was at some moment after the last Sync.
package lss
