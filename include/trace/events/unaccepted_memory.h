/* SPDX-License-Identifier: GPL-2.0-only */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM unaccepted_memory

#if !defined(_TRACE_UNACCEPTED_MEMORY_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_UNACCEPTED_MEMORY_H

#include <linux/tracepoint.h>

TRACE_EVENT(accept_memory,
	    TP_PROTO(u64 start, u64 size, u64 ns, bool background),

	    TP_ARGS(start, size, ns, background),

	    TP_STRUCT__entry(__field(u64, start)
			     __field(u64, size)
			     __field(u64, ns)
			     __field(bool, background)
	    ),

	    TP_fast_assign(__entry->start = start;
			   __entry->size = size;
			   __entry->ns = ns;
			   __entry->background = background;
	    ),

	    TP_printk("start=0x%llx size=%llu ns=%llu background=%d",
		      __entry->start, __entry->size, __entry->ns,
		      __entry->background)
);

#endif /* _TRACE_UNACCEPTED_MEMORY_H */

#include <trace/define_trace.h>
