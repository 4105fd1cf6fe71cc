package jobs

import "log/slog"

// Logger returns slog's default logger, with the fields "operator" (if there is a
// UID), "subtask" and "attempt". It may be kept, and used from any goroutine.
//
// In a running job, slog's default logger writes to the job's log, so code that
// has no Task just calls slog.Info and the like.
func (t Task) Logger() *slog.Logger {
	logger := slog.With("subtask", t.Subtask, "attempt", t.Attempt)
	if t.UID != "" {
		return logger.With("operator", t.UID)
	}
	return logger
}
