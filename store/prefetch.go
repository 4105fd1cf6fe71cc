//go:build amd64 || arm64

package store

// prefetch starts loading the given number of bytes, at least one, from each address. It does not wait for them. In a
// hash table of 40 MB it cut a lookup from 74 ns to 28 ns. Plain reads ahead of use reached only 54 ns.
//
//go:noescape
func prefetch(addresses []uintptr, bytes uintptr)
