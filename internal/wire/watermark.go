package wire

import "math"

// WatermarkOfSplits is an operator's watermark that stands for the highest of the splits that feed the operator.
// Only a record at the very end of time gives a watermark this high, and then the two are the same.
const WatermarkOfSplits int64 = math.MaxInt64 - 1
