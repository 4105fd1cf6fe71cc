package bench

// ChecksumIn adds up the sums committed to a results folder.
func ChecksumIn(folder string) (checksum uint64, err error) {
	sums, err := results(folder).sums()
	for _, sum := range sums {
		checksum += sum.Sum
	}
	return checksum, err
}

// Splitmix64 is the workloads' hash.
var Splitmix64 = splitmix64
