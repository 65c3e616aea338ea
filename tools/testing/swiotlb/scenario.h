/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SCENARIO_H
#define _SCENARIO_H

/* Totals over all scenarios. */
extern unsigned long scenario_mapped, scenario_refused;

const char *run_scenario(const u8 *bytes, size_t size);

#endif /* _SCENARIO_H */
