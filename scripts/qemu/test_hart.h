/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A RISC-V hart that keeps what it has walked until a fence covers it. */
#ifndef RISCV_TEST_HART_H
#define RISCV_TEST_HART_H

void test_hart_init(RISCVCPU *cpu);
uint64_t test_hart_entry(RISCVCPU *cpu, vaddr addr, int level, hwaddr where, uint64_t pte,
			 MMUAccessType access);
void test_hart_count_trap(RISCVCPU *cpu);

#endif
