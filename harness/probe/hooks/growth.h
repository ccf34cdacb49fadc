/* Lists the live heap after each cycle of a test that has `max_growth`.
 *
 * The tool host (tool/host.rs) calls hrn_q7_list_heap, which it finds by name.
 * The target of an `attach:` test is asked by the supervisor, once the attacher
 * has gone: that takes every child of the target for a target too. */
#pragma once

/* Lists the heap if the supervisor has asked for that. The probe's own thread
 * calls this every so often. */
void growth_serve_request(void);
