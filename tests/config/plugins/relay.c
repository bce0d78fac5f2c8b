/* A backend whose descriptor is whatever the test has put in `relay_descriptor`. */
#include <xcopy/backend.h>

XCOPY_API const xcopy_backend *relay_descriptor;
const xcopy_backend *relay_descriptor;

const xcopy_backend *xcopy_backend_entry(void)
{
    return relay_descriptor;
}
