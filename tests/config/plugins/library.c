/* A shared object that is no backend. */
#include <xcopy/base.h>

XCOPY_API int library_answer(void);
int library_answer(void)
{
    return 1;
}
