#include "go_asm.h"
#include "textflag.h"

#define SYS_exit_group 231

// func runSteps(first *step)
TEXT ·runSteps(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ first+0(FP), BX
	XORL R12, R12        // not zero in a child

next:
	TESTQ BX, BX
	JZ    end
	MOVQ  step_trap(BX), AX
	MOVQ  (step_args+0)(BX), DI
	MOVQ  (step_args+8)(BX), SI
	MOVQ  (step_args+16)(BX), DX
	MOVQ  (step_args+24)(BX), R10
	MOVQ  (step_args+32)(BX), R8
	MOVQ  (step_args+40)(BX), R9
	SYSCALL
	TESTQ AX, AX
	JNZ   returned
	CMPQ  step_child(BX), $0
	JEQ   returned
	MOVQ  step_child(BX), BX
	INCL  R12
	JMP   next

returned:
	MOVQ  AX, step_result(BX)
	TESTQ AX, AX
	JNS   passed
	CMPB  step_optional(BX), $0
	JEQ   end

passed:
	MOVQ step_feeds(BX), CX
	MOVQ step_next(BX), BX

feed:
	TESTQ CX, CX
	JZ    next
	MOVQ  feed_to(CX), DX
	MOVL  AX, (DX)
	MOVQ  feed_next(CX), CX
	JMP   feed

end:
	TESTQ R12, R12
	JZ    done
	MOVL  $125, DI
	MOVL  $SYS_exit_group, AX
	SYSCALL
	UD2                       // the exit was filtered; never return on a shared stack

done:
	RET
