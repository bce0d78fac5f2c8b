/* The cpu backend provides host memory. Its copies are in common/host, which staged shares. */
#ifndef XCOPY_CPU_H
#define XCOPY_CPU_H

#include <xcopy/provider.h>

#include "common/host/run.h"

/* Every `state` below is the instance's xc_host_engine. */

/* Memory for payloads, on huge pages if it is large; free() releases it. */
xcopy_status xc_cpu_allocate(const xcopy_host *host, uint64_t bytes, void **ptr);

xcopy_status xc_cpu_buffer_create(void *state, const xcopy_buffer_params *params,
                                  xcopy_allocation *allocation);
void xc_cpu_buffer_destroy(void *state, const xcopy_allocation *allocation);
xcopy_status xc_cpu_buffer_export(void *state, const xcopy_allocation *allocation,
                                  xcopy_share *share);
xcopy_status xc_cpu_buffer_import(void *state, const xcopy_share *share,
                                  xcopy_allocation *allocation);

xcopy_status xc_cpu_array_create(void *state, const xcopy_array_params *params,
                                 xcopy_array_view *view);
void xc_cpu_array_destroy(void *state, const xcopy_array_view *view);

xcopy_status xc_cpu_pool_create(void *state, xcopy_pool_view *view);
void xc_cpu_pool_destroy(void *state, const xcopy_pool_view *view);
void xc_cpu_map(const xcopy_mapping *mapping);

#endif
