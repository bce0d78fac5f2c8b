// The installed headers compile as C++, and the library links.
#include <cstdio>
#include <cstring>

#include <xcopy/datapath.h>
#include <xcopy/engine.h>
#include <xcopy/provider.h>
#include <xcopy/xcopy.h>

int main()
{
    char column[4] = {};
    xcopy_memcpy3d_params params = {sizeof params};
    params.src.ptr = "a.b.c.";
    params.src.row_pitch = 2;
    params.dst.ptr = column;
    params.width = params.depth = 1;
    params.height = 3;

    xcopy_context *ctx;
    if (xcopy_open(nullptr, &ctx) != XCOPY_OK ||
        xcopy_memcpy3d(ctx, &params, nullptr) != XCOPY_OK) {
        std::fprintf(stderr, "%s\n", xcopy_error_message());
        return 1;
    }
    std::puts(xcopy_config_path(ctx));
    xcopy_close(ctx);
    return std::strcmp(column, "abc") != 0;
}
