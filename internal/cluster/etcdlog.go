package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// harmless marks what etcd logs as an error in the ordinary course of things.
var harmless = []string{
	"missing term information",                  // a new member, until its first commit
	"Validation on configuration change failed", // the caller gets that answer
	"learner is not ready",                      // likewise
	"context canceled",                          // a client gave up
}

// etcdLog passes etcd's errors to the node's log, and drops the rest.
type etcdLog struct {
	print    func(string, ...any)
	muted    atomic.Bool
	expelled atomic.Bool

	life context.Context // ends, with the reason, when etcd cannot go on
	die  context.CancelCauseFunc
}

func newEtcdLog(to func(string, ...any)) *etcdLog {
	l := &etcdLog{print: to}
	l.life, l.die = context.WithCancelCause(context.Background())
	return l
}

// OnWrite stands in for the panic or exit with which etcd meets a damaged file
// or a full disk, so that the node can say why it stops. etcd must not go on.
func (l *etcdLog) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	reason := errors.New(entry.Message)
	for _, field := range fields {
		if err, ok := field.Interface.(error); ok {
			reason = fmt.Errorf("%w: %w", reason, err)
		}
	}
	l.die(reason)
	select {}
}

func (l *etcdLog) logger() *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message"})
	errs := zapcore.NewCore(encoder, zapcore.AddSync(l), zap.ErrorLevel)
	return zap.New(zapcore.NewTee(errs, zapcore.NewCore(encoder, zapcore.AddSync(warnings{l}), zap.WarnLevel)),
		zap.WithPanicHook(l), zap.WithFatalHook(l))
}

// mute is for a server that is being stopped, which reports that as errors.
func (l *etcdLog) mute() { l.muted.Store(true) }

func (l *etcdLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	if !l.muted.Load() && !slices.ContainsFunc(harmless, func(s string) bool { return strings.Contains(text, s) }) {
		l.print("error: etcd: %s", text)
	}
	return len(line), nil
}

// warnings looks for the reason why a server stops itself, which etcd gives nowhere else.
type warnings struct{ *etcdLog }

func (w warnings) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "permanently removed from the cluster") {
		w.expelled.Store(true)
	}
	return len(line), nil
}
