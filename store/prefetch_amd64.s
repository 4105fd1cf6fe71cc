#include "textflag.h"

// func prefetch(addresses []uintptr, bytes uintptr)
TEXT ·prefetch(SB), NOSPLIT, $0-32
	MOVQ addresses_base+0(FP), SI
	MOVQ addresses_len+8(FP), CX
	MOVQ bytes+24(FP), BX

next:
	DECQ CX
	JL   done
	MOVQ (SI), AX
	ADDQ $8, SI
	LEAQ -1(AX)(BX*1), DX

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	CMPQ       AX, DX
	JB         line
	PREFETCHT0 (DX)
	JMP        next

done:
	RET
