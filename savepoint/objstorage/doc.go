// Package objstorage gives disks and S3 buckets one narrow interface, the [Location].
//
// A file appears whole and durable, or not at all. Of several writers that create one file exclusively, only one
// succeeds. A write that fails but may have taken effect wraps [ErrUnknownOutcome], and what does not exist gives
// fs.ErrNotExist. A location reaches a disk only through the [FileSystem] of the [Resolver] that parsed it.
package objstorage
