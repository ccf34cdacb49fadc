/* Hooks the calls that load, unload and list modules. */
#pragma once

void loader_prepare(void);
