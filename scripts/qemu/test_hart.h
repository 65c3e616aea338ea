/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A RISC-V hart that keeps what it has walked until a fence covers it. */
#ifndef RISCV_TEST_HART_H
#define RISCV_TEST_HART_H

void test_hart_init(RISCVCPU *cpu);
int test_hart_rights(RISCVCPU *cpu, vaddr addr, int mode);
void test_hart_count_trap(RISCVCPU *cpu);

#endif
