/* Buffer arrays: their validation, and whether two of them share what a copy touches. */
#ifndef XCOPY_CORE_ELEMENTS_H
#define XCOPY_CORE_ELEMENTS_H

#include <xcopy/dma.h>

#include "arena.h"
#include "memory.h"

/* Checks what needs no lookup, and fills in the defaults. */
xcopy_status xc_elements_complete(xcopy_buffer_array *array);

/* Locates `length` bytes at `offset` in every element of one layer of a completed array. */
xcopy_status xc_elements_locate(xc_locator *locator, const xcopy_buffer_array *array,
                                uint32_t layer, uint64_t offset, uint64_t length,
                                xc_located *located);

/* Refuses work that is known to both read and write some element. */
xcopy_status xc_elements_check_overlap(const xcopy_dma_work *work);

#endif
