package fault

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"syscall"
	"testing"
)

func TestOnlyFaultsOfTheSurroundingsAreTransient(t *testing.T) {
	_, badURL := url.ParseRequestURI("not a URL")
	_, _, badAddress := net.ParseCIDR("not an address")
	refused := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	for _, c := range []struct {
		err  error
		want bool
	}{
		{Transient(errors.New("503")), true},
		{fmt.Errorf("schema 7: %w", refused), true},
		{&url.Error{Op: "Get", Err: io.EOF}, true},
		{&net.DNSError{Err: "server misbehaving"}, true},
		{context.DeadlineExceeded, true},
		{os.ErrDeadlineExceeded, true},
		{Permanent(refused), false},
		{badURL, false},
		{badAddress, false},
		{io.ErrUnexpectedEOF, false},
		{Transient(nil), false},
	} {
		if got := IsTransient(c.err); got != c.want {
			t.Errorf("IsTransient(%v) = %t", c.err, got)
		}
	}
}
