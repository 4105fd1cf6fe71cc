//go:build !linux

package hugepages

import "unsafe"

// Prefer does nothing on this system.
func Prefer(unsafe.Pointer, uintptr) {}

// PreferForHeap does nothing on this system.
func PreferForHeap(int) {}
