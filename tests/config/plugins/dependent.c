/* A backend that needs a library which the dynamic loader cannot find. */
#include <xcopy/backend.h>

XCOPY_API int library_answer(void);

const xcopy_backend *xcopy_backend_entry(void)
{
    static xcopy_backend backend;
    backend.flags = (uint32_t)library_answer();
    return &backend;
}
