#include "go_asm.h"
#include "textflag.h"

#define SYS_exit_group 94

// func runSteps(first *step)
TEXT ·runSteps(SB), NOSPLIT|NOFRAME, $0-8
	MOVD first+0(FP), R9
	MOVD ZR, R10         // not zero in a child

next:
	CBZ   R9, end
	MOVD  step_trap(R9), R8
	LDP   (step_args+0)(R9), (R0, R1)
	LDP   (step_args+16)(R9), (R2, R3)
	LDP   (step_args+32)(R9), (R4, R5)
	SVC
	CBNZ  R0, returned
	MOVD  step_child(R9), R1
	CBZ   R1, returned
	MOVD  R1, R9
	MOVD  $1, R10
	B     next

returned:
	MOVD  R0, step_result(R9)
	TBZ   $63, R0, passed
	MOVBU step_optional(R9), R1
	CBZ   R1, end

passed:
	MOVD step_feeds(R9), R1
	MOVD step_next(R9), R9

feed:
	CBZ  R1, next
	MOVD feed_to(R1), R2
	MOVW R0, (R2)
	MOVD feed_next(R1), R1
	B    feed

end:
	CBZ  R10, done
	MOVD $125, R0
	MOVD $SYS_exit_group, R8
	SVC
	UNDEF                    // the exit was filtered; never return on a shared stack

done:
	RET
