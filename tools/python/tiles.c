/*
 * gather() and scatter(). Channels that lie side by side are one pixel; channels that lie apart,
 * as in a permuted (C, H, W) tensor, are a plane each.
 */
#include "native.h"

/* The trailing (H, W) or (H, W, C) axes of a view. */
typedef struct picture {
    int64_t height, width, channels;
    int64_t row, column, channel; /* strides */
} picture;

typedef struct tiling {
    const xc_side *images;
    const xc_view *tiles;
    int stacked; /* 1 if axis 0 of the one image array counts images */
    size_t image_count;
    int64_t channels; /* 0: there is no such axis */
    bool planar;
    const char *value; /* a whole pixel, or NULL for zeros */
    xcopy_tiles_params params;
} tiling;

static picture picture_of(const xc_view *view, int first)
{
    const bool flat = view->ndim == first + 2;
    return (picture){
        .height = view->axes[first].extent,
        .width = view->axes[first + 1].extent,
        .channels = flat ? 1 : view->axes[first + 2].extent,
        .row = view->axes[first].extent > 1 ? view->axes[first].stride : 0,
        .column = view->axes[first + 1].stride,
        .channel = flat ? view->itemsize : view->axes[first + 2].stride,
    };
}

static bool is_served(const xc_view *view, int first, bool planar)
{
    const picture shape = picture_of(view, first);
    const int64_t pixel = view->itemsize * (planar ? 1 : shape.channels);
    if (!view->span)
        return true;
    return pixel <= XCOPY_MAX_PIXEL && (shape.width == 1 || shape.column == pixel) &&
           (shape.height == 1 || shape.row >= shape.width * pixel) &&
           (planar || shape.channels == 1 || shape.channel == view->itemsize);
}

static bool images_served(const tiling *work, bool planar)
{
    for (size_t i = 0; i < work->images->count; i++)
        if (!is_served(&work->images->views[i], work->stacked, planar))
            return false;
    return true;
}

static bool read_images(xc_call *call, tiling *work, xc_side *side, PyObject *images,
                        PyObject *image_index, unsigned use)
{
    if (!xc_call_side(call, side, images, "image", use))
        return false;
    if (!side->count || (side->listed && image_index == Py_None))
        return xc_refuse(PyExc_ValueError, "a list of images needs an image, and image_index");
    const xc_view *first = side->views;
    work->images = side;
    work->stacked = !side->listed && image_index != Py_None;
    const int rank = first->ndim - work->stacked;
    if (rank != 2 && rank != 3)
        return xc_refuse(PyExc_ValueError, "image has %d axes, but its shape must be %s",
                         first->ndim,
                         work->stacked ? "(B, H, W) or (B, H, W, C)" : "(H, W) or (H, W, C)");
    work->channels = rank == 3 ? first->axes[first->ndim - 1].extent : 0;
    work->image_count = work->stacked ? (size_t)first->axes[0].extent : side->count;
    if (work->image_count > XCOPY_MAX_IMAGES)
        return xc_refuse(PyExc_ValueError, "there are %zu images; the limit is %d",
                         work->image_count, XCOPY_MAX_IMAGES);

    for (size_t i = 0; i < side->count; i++) {
        const xc_view *view = &side->views[i];
        if (view->type != first->type || view->ndim != first->ndim ||
            (rank == 3 && view->axes[view->ndim - 1].extent != work->channels))
            return xc_refuse(PyExc_ValueError, "image[%zu] differs from image[0] in %s", i,
                             view->type != first->type ? "dtype" : "channels");
        const picture shape = picture_of(view, work->stacked);
        if (!view->span || shape.width > INT32_MAX || shape.height > INT32_MAX)
            return xc_refuse(PyExc_ValueError, "an image's sides must be from 1 to 2**31 - 1");
    }
    work->planar = !images_served(work, false);
    if (work->planar && !images_served(work, true))
        return xc_refuse(PyExc_ValueError,
                         "image's layout cannot be served: each row must be contiguous pixels of "
                         "at most %d bytes, or contiguous in each channel, and rows must ascend",
                         XCOPY_MAX_PIXEL);
    return true;
}

static bool read_lists(xc_call *call, tiling *work, PyObject *origins, PyObject *image_index,
                       PyObject *live_count)
{
    xcopy_tiles_params *params = &work->params;
    int64_t count = -1, one = 1;
    if (origins == Py_None)
        return xc_refuse(PyExc_TypeError, "origins must be an (N, 2) array of (y, x), not None");
    if (!xc_call_list(call, &params->origins, origins, "origins", true, &count) ||
        !xc_call_list(call, &params->image_index, image_index, "image_index", false, &count) ||
        !xc_call_list(call, &params->live_count, live_count, "count", false, &one))
        return false;
    params->size = sizeof *params;
    params->count = count;
    params->flags = XCOPY_TILES_YX;
    return true;
}

static bool set_size(tiling *work, long long height, long long width)
{
    if (height < 0 || width < 0 || height > INT32_MAX || width > INT32_MAX)
        return xc_refuse(PyExc_ValueError, "tiles cannot be %lld high and %lld wide", height,
                         width);
    work->params.tile_height = (uint32_t)height;
    work->params.tile_width = (uint32_t)width;
    return true;
}

static bool read_size(tiling *work, PyObject *size)
{
    PyObject *pair = PySequence_Check(size) ? PySequence_Tuple(size) : NULL;
    long long height, width;
    const bool ok = pair && PyArg_ParseTuple(pair, "LL", &height, &width);
    Py_XDECREF(pair);
    if (ok)
        return set_size(work, height, width);
    PyErr_Clear();
    return xc_refuse(PyExc_TypeError, "size must be (height, width), not %R", size);
}

/* Checks the tiles against the images, the lists and the size. */
static bool set_tiles(tiling *work, const xc_view *tiles, const char *name)
{
    xc_view expected;
    expected.type = work->images->views->type;
    expected.itemsize = work->images->views->itemsize;
    expected.ndim = work->channels ? 4 : 3;
    expected.axes[0].extent = (int64_t)work->params.count;
    expected.axes[1].extent = work->params.tile_height;
    expected.axes[2].extent = work->params.tile_width;
    expected.axes[3].extent = work->channels;
    if (!xc_view_match(tiles, name, &expected, "a stack of these tiles", 0))
        return false;

    work->tiles = tiles;
    work->planar |= !is_served(tiles, 1, false);
    const bool ascending = tiles->axes[0].extent == 1 || tiles->axes[0].stride > 0;
    if (tiles->span &&
        !(ascending && is_served(tiles, 1, work->planar) && images_served(work, work->planar)))
        return xc_refuse(PyExc_ValueError,
                         "the layout of %s cannot be served: its rows must be contiguous, with "
                         "channels side by side or apart as in image, and its axes must ascend",
                         name);
    return true;
}

static xcopy_plane plane_of(const tiling *work, size_t image, int64_t channel)
{
    const xc_view *view = &work->images->views[work->stacked ? 0 : image];
    const picture shape = picture_of(view, work->stacked);
    const int64_t start = work->stacked ? (int64_t)image * view->axes[0].stride : 0;
    return (xcopy_plane){
        .ptr = view->low,
        .offset = view->first + start + channel * shape.channel,
        .row_pitch = shape.row,
        .width = (uint32_t)shape.width,
        .height = (uint32_t)shape.height,
        .pixel_size = (uint32_t)(view->itemsize * (work->planar ? 1 : shape.channels)),
    };
}

/* Fills in one request, for up to four planes from `channel` on. */
static void fill_request(xcopy_tiles_params *params, xcopy_image *images, const tiling *work,
                         int64_t channel, int64_t planes)
{
    const xc_view *tiles = work->tiles;
    const picture tile = picture_of(tiles, 1);
    *params = work->params;
    params->images = images;
    params->image_count = work->image_count;
    memset(images, 0, work->image_count * sizeof *images);

    for (int64_t plane = 0; plane < planes; plane++, channel++) {
        for (size_t i = 0; i < work->image_count; i++)
            images[i].planes[plane] = plane_of(work, i, channel);
        params->tiles[plane] = (xcopy_tile_buffer){
            .ptr = tiles->low,
            .offset = tiles->first + channel * tile.channel,
            .row_pitch = tile.row,
            .tile_stride = params->count > 1 ? tiles->axes[0].stride : 0,
        };
        const size_t pixel = images->planes[plane].pixel_size;
        if (work->value)
            memcpy(params->value[plane], work->value + channel * pixel, pixel);
    }
}

static xcopy_status run_gather(xcopy_context *ctx, const xc_job *job, xcopy_queue *queue,
                               xcopy_plan **plan)
{
    return plan ? xcopy_plan_gather(ctx, job->params, queue, plan)
                : xcopy_gather(ctx, job->params, queue);
}

static xcopy_status run_scatter(xcopy_context *ctx, const xc_job *job, xcopy_queue *queue,
                                xcopy_plan **plan)
{
    return plan ? xcopy_plan_scatter(ctx, job->params, queue, plan)
                : xcopy_scatter(ctx, job->params, queue);
}

static PyObject *submit_tiles(xc_call *call, const tiling *work, bool scatter)
{
    if (!work->tiles->span)
        return xc_call_submit(call, &xc_job_nothing);
    const int64_t planes = work->planar && work->channels ? work->channels : 1;
    if (call->planning && planes > XCOPY_MAX_PLANES)
        return PyErr_Format(PyExc_ValueError, "a plan takes at most %d channels that lie apart",
                            XCOPY_MAX_PLANES);
    xcopy_image *images = xc_call_alloc(call, work->image_count, sizeof *images);
    if (!images)
        return NULL;

    PyObject *result = NULL;
    for (int64_t channel = 0; channel < planes; channel += XCOPY_MAX_PLANES) {
        xcopy_tiles_params params;
        fill_request(&params, images, work, channel, Py_MIN(planes - channel, XCOPY_MAX_PLANES));
        Py_XDECREF(result);
        result = xc_call_submit(call, &(xc_job){scatter ? run_scatter : run_gather, &params, 1});
        if (!result)
            break;
    }
    return result;
}

bool xc_padding_read(PyObject *name, xcopy_padding *padding)
{
    static const char *const names[] = {"constant", "edge", "reflect", "symmetric", "wrap"};
    for (size_t i = 0; PyUnicode_Check(name) && i < XC_COUNT(names); i++) {
        if (PyUnicode_CompareWithASCIIString(name, names[i]) == 0) {
            *padding = (xcopy_padding)i;
            return true;
        }
    }
    return xc_refuse(PyExc_ValueError,
                     "pad is %R, not 'constant', 'edge', 'reflect', 'symmetric' or 'wrap'", name);
}

static bool read_value(xc_call *call, tiling *work, PyObject *images, PyObject *value)
{
    if (value == Py_None || (PyLong_CheckExact(value) && !PyObject_IsTrue(value)))
        return true;
    const xc_view *image = work->images->views;
    const int64_t channels = work->channels ? work->channels : 1;
    PyObject *pixel =
        PyObject_CallMethod(xc_support, "pack_pixel", "OOOLL", value, images, image->type,
                            (long long)image->itemsize, (long long)channels);
    work->value = xc_call_hold(call, pixel, 0) ? PyBytes_AsString(pixel) : NULL;
    return work->value != NULL;
}

/* Returns a new reference to the array that gather() fills, which it reads into `call->dst`. */
static PyObject *read_out(xc_call *call, const tiling *work, PyObject *images, PyObject *out)
{
    const bool fresh = out == Py_None;
    if (fresh && call->planning)
        return PyErr_Format(PyExc_TypeError, "plan_gather() is missing the argument 'out'");
    if (PyList_Check(out) || PyTuple_Check(out))
        return PyErr_Format(PyExc_TypeError, "out must be one array");
    const xcopy_tiles_params *params = &work->params;
    out = !fresh ? Py_NewRef(out)
                 : PyObject_CallMethod(xc_support, "empty_tiles", "OKIILi", images,
                                       (unsigned long long)params->count, params->tile_height,
                                       params->tile_width, (long long)work->channels, work->planar);
    if (out && !xc_call_side(call, &call->dst, out, "out", fresh ? XC_FRESH : XC_WRITE))
        Py_CLEAR(out);

    /* An array that its framework takes for immutable must be whole before anyone sees it. */
    call->blocking = out && call->dst.views->readonly;
    return out;
}

static PyObject *gather_body(xc_call *call, PyObject *const *values)
{
    enum {
        IMAGE,
        ORIGINS,
        SIZE,
        PAD,
        VALUE,
        OUT,
        IMAGE_INDEX,
        COUNT
    };
    tiling work = {0};
    if (!read_images(call, &work, &call->src, values[IMAGE], values[IMAGE_INDEX], XC_READ) ||
        !read_lists(call, &work, values[ORIGINS], values[IMAGE_INDEX], values[COUNT]) ||
        !read_size(&work, values[SIZE]) ||
        (values[PAD] != Py_None && !xc_padding_read(values[PAD], &work.params.padding)) ||
        !read_value(call, &work, values[IMAGE], values[VALUE]))
        return NULL;

    PyObject *out = read_out(call, &work, values[IMAGE], values[OUT]), *result = NULL;
    if (out && set_tiles(&work, call->dst.views, "out"))
        result = submit_tiles(call, &work, false);
    if (result && !call->planning)
        Py_SETREF(result, Py_NewRef(out));
    Py_XDECREF(out);
    return result;
}

static PyObject *scatter_body(xc_call *call, PyObject *const *values)
{
    enum {
        IMAGE,
        ORIGINS,
        TILES,
        IMAGE_INDEX,
        COUNT
    };
    tiling work = {0};
    if (!read_images(call, &work, &call->dst, values[IMAGE], values[IMAGE_INDEX], XC_WRITE) ||
        !read_lists(call, &work, values[ORIGINS], values[IMAGE_INDEX], values[COUNT]) ||
        !xc_call_side(call, &call->src, values[TILES], "tiles", XC_READ))
        return NULL;
    const xc_view *tiles = call->src.views;
    if (call->src.listed || tiles->ndim < 3)
        return PyErr_Format(PyExc_ValueError,
                            "tiles must be one array of shape (N, h, w) or (N, h, w, C)");
    if (!set_size(&work, tiles->axes[1].extent, tiles->axes[2].extent) ||
        !set_tiles(&work, tiles, "tiles"))
        return NULL;
    return submit_tiles(call, &work, true);
}

XC_DEFINE_OPERATION(gather, gather_body, 3, 6, "image", "origins", "size", "pad", "value", "out",
                    "image_index", "count")
XC_DEFINE_OPERATION(scatter, scatter_body, 3, 3, "image", "origins", "tiles", "image_index",
                    "count")

#define TAIL "image_index=None, count=None, stream=None"

PyMethodDef xc_tiles_functions[] = {
    XC_OPERATION(gather, "image, origins, size, pad='constant', value=0, out=None, *, " TAIL,
                 "Cut a padded tile of `size` = (height, width) out of image at each (y, x)."),
    XC_OPERATION(scatter, "image, origins, tiles, *, " TAIL,
                 "Write each tile into image at its (y, x), clipped at the edges."),
    {NULL},
};
