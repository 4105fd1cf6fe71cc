package store

import (
	"syscall"
	"unsafe"
)

// preferHugePages asks for them around fresh memory. Lookups are random, so with small
// pages nearly each one misses the TLB, and that costs a virtual machine twice over.
func preferHugePages(start unsafe.Pointer, size uintptr) {
	const huge, worthwhile = 2 << 20, 64 << 10
	if size >= worthwhile {
		from, to := uintptr(start)&^(huge-1), (uintptr(start)+size+huge-1)&^(huge-1)
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, from, to-from, syscall.MADV_HUGEPAGE) // it is only advice
	}
}
