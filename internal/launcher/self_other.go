//go:build !linux

package launcher

import "os"

// Executable returns the path of this program.
func Executable() (string, error) { return os.Executable() }
