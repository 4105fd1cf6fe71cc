package cluster

import (
	"strings"
	"sync/atomic"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// etcdLog passes etcd's errors to the node's log, and drops the rest.
type etcdLog struct {
	print    func(string, ...any)
	muted    atomic.Bool
	expelled atomic.Bool
}

func (l *etcdLog) logger() *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message"})
	errs := zapcore.NewCore(encoder, zapcore.AddSync(l), zap.ErrorLevel)
	return zap.New(zapcore.NewTee(errs, zapcore.NewCore(encoder, zapcore.AddSync(warnings{l}), zap.WarnLevel)))
}

// mute is for a server that is being stopped, which reports that as errors.
func (l *etcdLog) mute() { l.muted.Store(true) }

func (l *etcdLog) Write(line []byte) (int, error) {
	if !l.muted.Load() {
		l.print("etcd: %s", strings.TrimSpace(string(line)))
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
