/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM tdx_accept

#if !defined(_TRACE_TDX_ACCEPT_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_TDX_ACCEPT_H

#include <linux/tracepoint.h>

TRACE_EVENT(tdx_page_accept,

	    TP_PROTO(u64 gpa, unsigned int size, u64 status),

	    TP_ARGS(gpa, size, status),

	    TP_STRUCT__entry(__field(u64, gpa)
			     __field(u64, status)
			     __field(unsigned int, size)
	    ),

	    TP_fast_assign(__entry->gpa = gpa;
			   __entry->status = status;
			   __entry->size = size;
	    ),

	    TP_printk("gpa=0x%llx size=%s status=0x%llx", __entry->gpa,
		      __print_symbolic(__entry->size,
				       { 0, "4k" }, { 1, "2m" }, { 2, "1g" }),
		      __entry->status)
);

#endif /* _TRACE_TDX_ACCEPT_H */

#include <trace/define_trace.h>
