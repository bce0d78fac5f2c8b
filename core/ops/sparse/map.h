/* The array_map operation, as commit and evict use it. */
#ifndef XCOPY_CORE_OPS_SPARSE_MAP_H
#define XCOPY_CORE_OPS_SPARSE_MAP_H

#include "core/job.h"
#include "core/ops/sparse/piece.h"

/* Adds the step that maps merged pieces, which must live as long as the job. */
xcopy_status xc_map_add_step(xc_job *job, const xc_piece *pieces, size_t count);

/* Refuses a pool that cannot back the array. */
xcopy_status xc_map_check_pool(const xcopy_array *array, const xcopy_pool *pool);

#endif
