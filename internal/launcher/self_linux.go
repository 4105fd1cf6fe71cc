package launcher

// Executable returns a path that runs this very build, even after its file has been replaced.
func Executable() (string, error) { return "/proc/self/exe", nil }
