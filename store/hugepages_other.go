//go:build !linux

package store

import "unsafe"

func preferHugePages(unsafe.Pointer, uintptr) {}
