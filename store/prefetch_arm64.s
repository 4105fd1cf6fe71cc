#include "textflag.h"

// func prefetch(addresses []uintptr, bytes uintptr)
TEXT ·prefetch(SB), NOSPLIT, $0-32
	MOVD addresses_base+0(FP), R0
	MOVD addresses_len+8(FP), R1
	MOVD bytes+24(FP), R3
	SUB  $1, R3

next:
	CBZ    R1, done
	SUB    $1, R1
	MOVD.P 8(R0), R2
	ADD    R3, R2, R4

line:
	PRFM (R2), PLDL1KEEP
	ADD  $64, R2
	CMP  R4, R2
	BLO  line
	PRFM (R4), PLDL1KEEP
	B    next

done:
	RET
