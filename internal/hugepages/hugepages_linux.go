// Package hugepages asks the kernel to back memory with pages of 2 MiB. Keys arrive in random order,
// so with small pages nearly each lookup misses the TLB, and that costs a virtual machine twice over.
package hugepages

import (
	"runtime/debug"
	"strings"
	"syscall"
	"unsafe"
)

// Prefer asks for them around memory that has not been written yet.
func Prefer(start unsafe.Pointer, size uintptr) {
	const huge, worthwhile = 2 << 20, 64 << 10
	if size >= worthwhile {
		from, to := uintptr(start)&^(huge-1), (uintptr(start)+size+huge-1)&^(huge-1)
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, from, to-from, syscall.MADV_HUGEPAGE) // it is only advice
	}
}

// PreferForHeap asks for them for the next so many bytes by which Go's heap grows.
// The runtime maps addresses only when it needs them, so this allocates them once and frees them unwritten.
func PreferForHeap(bytes int) {
	// Where addresses are scarce the runtime would crash, and this gets an error.
	trial, err := syscall.Mmap(-1, 0, 2*bytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil || syscall.Munmap(trial) != nil {
		return
	}
	var unwritten strings.Builder // which, unlike make, does not clear its memory
	unwritten.Grow(bytes)
	unwritten.WriteByte(0)
	Prefer(unsafe.Pointer(unsafe.StringData(unwritten.String())), uintptr(bytes))
	debug.FreeOSMemory()
}
