# SPDX-License-Identifier: GPL-2.0
obj-y += enclu.o encls.o epcm.o exit.o inject.o mmu.o setup.o sigstruct.o
