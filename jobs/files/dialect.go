package files

import "github.com/weir-io/weir/jobs"

// In makes Read take every file to be in the given dialect.
func In(dialect jobs.Dialect) ReadOption { return func(s *settings) { s.dialect = dialect } }
