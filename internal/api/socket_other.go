//go:build !linux

package api

func atSocket[T any](socket string, use func(address string) (T, error)) (T, error) {
	return use(socket)
}
