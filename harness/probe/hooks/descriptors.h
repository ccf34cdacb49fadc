/* Hooks the calls that close a descriptor.
 *
 * A runtime never notices that its log was closed, and would write into
 * whatever file takes the number next. So it is made to let go first. */
#pragma once

void descriptors_prepare(void);
