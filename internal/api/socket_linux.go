package api

import (
	"fmt"
	"os"
	"path/filepath"
)

// atSocket calls use with a short address for a socket, since an address may have
// only 108 bytes and the weir home may lie anywhere.
func atSocket[T any](socket string, use func(address string) (T, error)) (none T, err error) {
	dir, err := os.Open(filepath.Dir(socket))
	if err != nil {
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(socket)))
}
