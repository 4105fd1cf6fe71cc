package bench

// ChecksumIn adds up the sums committed to a results folder.
func ChecksumIn(folder string) (uint64, error) {
	o, err := results(folder).read()
	return o.checksum, err
}

// Splitmix64 is the workloads' hash.
var Splitmix64 = splitmix64
