/* The GPU datapath, from the host. */
#ifndef XCOPY_DATAPATH_H
#define XCOPY_DATAPATH_H

#include <xcopy/base.h>

typedef struct xcopy_datapath_table {
    size_t size;
} xcopy_datapath_table;

#endif
