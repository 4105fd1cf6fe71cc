#include "textflag.h"

// func prefetch(addresses []uintptr, lines int)
TEXT ·prefetch(SB), NOSPLIT, $0-32
	MOVD addresses_base+0(FP), R0
	MOVD addresses_len+8(FP), R1
	MOVD lines+24(FP), R3

next:
	CBZ    R1, done
	SUB    $1, R1
	MOVD.P 8(R0), R2
	MOVD   R3, R4

line:
	PRFM (R2), PLDL1KEEP
	ADD  $64, R2
	SUB  $1, R4
	CBNZ R4, line
	B    next

done:
	RET
