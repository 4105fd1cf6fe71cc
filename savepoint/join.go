package savepoint

import (
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/savepoint/objstorage"
)

// Join fills in the operators that a job has declared with its subtasks' parts, for a checkpoint that no manifest is to name.
func Join(declared *wire.Metadata, parts []*wire.Operator) error { return assemble(declared, parts) }

// PrepareFolder makes the folder to which SaveRuns writes, for a job that has no manifest.
func PrepareFolder(job objstorage.Location) error { return job.Join(runsFolder).MakeDir() }
