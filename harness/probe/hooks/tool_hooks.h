/* Records each call of a tool's attach and detach hooks.
 *
 * The hooks have no exported names. The SDK gets them from the tool's
 * rocprofiler_configure_attach, so the probe steps in there. It leaves
 * rocprofiler_configure alone, by whose address the SDK tells tools apart. */
#pragma once

/* Returns what to call in place of a tool's rocprofiler_configure_attach. One
 * tool always gets the same answer. */
void *watch_tool_hooks(void *configure_attach);
