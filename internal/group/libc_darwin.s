#include "textflag.h"

TEXT raise_trampoline<>(SB),NOSPLIT,$0-0
	JMP	libc_raise(SB)
GLOBL	·raiseAddress(SB), RODATA, $8
DATA	·raiseAddress(SB)/8, $raise_trampoline<>(SB)

TEXT sigaction_trampoline<>(SB),NOSPLIT,$0-0
	JMP	libc_sigaction(SB)
GLOBL	·sigactionAddress(SB), RODATA, $8
DATA	·sigactionAddress(SB)/8, $sigaction_trampoline<>(SB)

TEXT waitid_trampoline<>(SB),NOSPLIT,$0-0
	JMP	libc_waitid(SB)
GLOBL	·waitidAddress(SB), RODATA, $8
DATA	·waitidAddress(SB)/8, $waitid_trampoline<>(SB)
