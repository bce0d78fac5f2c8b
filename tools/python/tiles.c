/* gather() and scatter(): patches of arrays, whose axes after the spatial ones are channels. */
#include "tiles.h"

static PyObject *frames_module(xc_call *call)
{
    return xc_call_own(call, PyImport_ImportModule("xcopy._frames"));
}

static bool read_images(xc_call *call, xc_tiles_call *work, PyObject *images, PyObject *image_index)
{
    xc_operands *side = work->scatter ? &call->in.dst : &call->in.src;
    PyObject *arrays = images, *frames;
    if ((work->planes = xc_frame_planes(images)) &&
        !((frames = frames_module(call)) &&
          (arrays = xc_call_own(call, PyObject_CallMethod(frames, "planes", "(O)", images)))))
        return false;
    if (!xc_call_operands(call, side, arrays, NULL, "image", work->scatter ? XC_WRITE : XC_READ))
        return false;
    const bool listed = work->planes ? arrays != images : side->listed;
    if (!side->count || (listed && image_index == Py_None))
        return xc_raise(PyExc_ValueError, "a list of images needs an image, and image_index");
    work->images = side;
    work->tiles = work->scatter ? &call->in.src : &call->in.dst;
    work->stacked = !listed && image_index != Py_None;
    const uint64_t count = work->stacked && side->at->ndim ? (uint64_t)side->at->shape[0]
                                                           : side->count / xc_or(work->planes, 1);
    work->params.image_count = count;
    return count - 1 < XCOPY_MAX_IMAGES ||
           xc_raise(PyExc_ValueError, "there are %llu images; the limit is 1 to %d",
                    (unsigned long long)count, XCOPY_MAX_IMAGES);
}

/* `values` are origins, image_index, count and sizes. `columns` is 0 if origins are to say. */
static bool read_lists(xc_call *call, xc_tiles_call *work, PyObject *const values[4], int columns)
{
    xcopy_patches_params *p = &work->params;
    int64_t count = -1, one = 1;
    if (values[0] == Py_None)
        return xc_raise(PyExc_TypeError, "origins must be an (N, 2) array of (y, x), not None");
    if (!xc_call_list(call, &p->origins, values[0], "origins", &columns, &count) ||
        !xc_call_list(call, &p->image_index, values[1], "image_index", NULL, &count) ||
        !xc_call_list(call, &p->live_count, values[2], "count", NULL, &one) ||
        !xc_call_list(call, &p->sizes, values[3], "sizes", &columns, &count))
        return false;
    p->count = work->shape[0] = count;
    p->dimensions = columns ? columns : 2;
    return true;
}

/* Returns how many entries it has, or 0. */
static int read_size(xc_tiles_call *work, PyObject *size)
{
    const Py_ssize_t count = PySequence_Check(size) ? PySequence_Size(size) : 0;
    bool good = count >= 1 && count <= XCOPY_MAX_DIMENSIONS;
    for (Py_ssize_t i = 0; good && i < count; i++)
        good = xc_integer(PySequence_GetItem(size, i), &work->shape[1 + i]);
    if (good)
        return (int)count;
    PyErr_Clear();
    return xc_raise(PyExc_TypeError,
                    "size must be (height, width), (depth, height, width) or (length,), not %R",
                    size);
}

/* Completes the tiles' shape with the images' channels. */
static bool read_channels(xc_tiles_call *work)
{
    static const char *const shapes[] = {"(L,) or (L, C)", "(H, W) or (H, W, C)",
                                         "(D, H, W) or (D, H, W, C)"};
    const xc_operand *first = work->images->at;
    const int dimensions = (int)work->params.dimensions, rank = first->ndim - work->stacked;
    if (rank < dimensions || rank >= XCOPY_MAX_RANK)
        return xc_raise(PyExc_ValueError, "image has %d axes, but its shape must be %s%s",
                        first->ndim, shapes[dimensions - 1],
                        work->stacked ? ", after an axis of images" : "");
    for (int i = 1; i <= dimensions; i++)
        if (work->shape[i] < 0 || work->shape[i] > INT32_MAX)
            return xc_raise(PyExc_ValueError, "tiles cannot be %lld %s", (long long)work->shape[i],
                            (const char *[]){"wide", "high", "deep"}[dimensions - i]);
    work->params.rank = rank;
    for (int i = dimensions; i < rank; i++)
        work->shape[1 + i] = first->shape[work->stacked + i];
    return true;
}

static bool read_volume(const xc_tiles_call *work, size_t index, xcopy_volume *volume)
{
    const xc_operand *first = work->images->at, *array = first + (work->stacked ? 0 : index);
    const uint32_t dimensions = work->params.dimensions;
    if (array->type != first->type)
        return xc_raise(PyExc_ValueError, "image[%zu] differs from image[0] in dtype", index);
    if (array != first && (array->ndim != first->ndim ||
                           memcmp(array->shape + dimensions, first->shape + dimensions,
                                  (first->ndim - dimensions) * sizeof *first->shape) != 0))
        return xc_raise(PyExc_ValueError, "image[%zu] differs from image[0] in channels", index);
    const int64_t start = array->first + (work->stacked ? (int64_t)index * array->strides[0] : 0);
    *volume = (xcopy_volume){{array->low, NULL, start, array->strides + work->stacked}};
    for (uint32_t i = 0; i < dimensions; i++)
        if ((volume->extents[i] = array->shape[work->stacked + i]) - 1 >= INT32_MAX)
            return xc_raise(PyExc_ValueError, "an image's sides must be from 1 to 2**31 - 1");
    return true;
}

static xcopy_status run_patches(xcopy_context *ctx, const void *request, xcopy_queue *queue,
                                xcopy_plan **plans)
{
    const xc_tiles_call *work = request;
    if (plans)
        return (work->scatter ? xcopy_plan_scatter_patches
                              : xcopy_plan_gather_patches)(ctx, &work->params, queue, plans);
    return (work->scatter ? xcopy_scatter_patches : xcopy_gather_patches)(ctx, &work->params,
                                                                          queue);
}

static PyObject *submit(xc_call *call, xc_tiles_call *work)
{
    if (work->planes)
        return xc_frames_submit(call, work);
    const char *name = work->scatter ? "tiles" : "out";
    if (work->tiles->listed)
        return PyErr_Format(PyExc_TypeError, "%s must be one array", name);
    xcopy_patches_params *p = &work->params;
    const xc_operand *tiles = work->tiles->at;
    xc_operand expected = *work->images->at;
    expected.ndim = 1 + (int)p->rank;
    expected.shape = work->shape;
    xcopy_volume *volumes = xc_call_alloc(call, p->image_count, sizeof *volumes);
    for (size_t i = 0; volumes && i < p->image_count; i++)
        if (!read_volume(work, i, &volumes[i]))
            return NULL;
    if (!volumes || !xc_call_match(call, tiles, name, &expected, "a stack of these tiles", false))
        return NULL;
    if (call->in.converting.channels > 1 && (call->in.converting.axis || p->rank == p->dimensions))
        return PyErr_Format(
            PyExc_ValueError,
            "scale and offset can vary only along the image's last axis, of channels");
    if (!xc_conversion_make(call, call->in.dst.at, call->in.src.at, &p->convert))
        return NULL;
    p->size = sizeof *p;
    p->images = volumes;
    p->patches = (xcopy_view){tiles->low, NULL, tiles->first, tiles->strides};
    p->shape = (uint64_t *)work->shape + 1;
    p->element_size = tiles->itemsize;
    return xc_call_submit(call, run_patches, work);
}

bool xc_padding_read(PyObject *name, xcopy_padding *padding)
{
    static const char *const names[] = {"constant", "edge", "reflect", "symmetric", "wrap"};
    for (*padding = 0; PyUnicode_Check(name) && *padding < XC_COUNT_OF(names); ++*padding)
        if (PyUnicode_CompareWithASCIIString(name, names[*padding]) == 0)
            return true;
    return xc_raise(PyExc_ValueError,
                    "pad is %R, not 'constant', 'edge', 'reflect', 'symmetric' or 'wrap'", name);
}

static bool read_value(xc_call *call, xc_tiles_call *work, PyObject *value)
{
    xcopy_patches_params *p = &work->params;
    if (value == Py_None || (PyLong_CheckExact(value) && !PyObject_IsTrue(value)))
        return true;
    const bool several =
        p->rank > p->dimensions && !PyLong_CheckExact(value) && !PyFloat_CheckExact(value);
    p->value_count = work->planes ? 3 : several ? xc_or(work->shape[p->rank], 1) : 1;
    p->value = xc_operand_encode(call, work->images->at, value, (int64_t)p->value_count);
    return p->value != NULL;
}

static bool read_out(xc_call *call, PyObject *out, unsigned use)
{
    if (!out || !xc_call_operands(call, &call->in.dst, out, NULL, "out", use))
        return false;
    /* An array that its framework takes for immutable must be whole before anyone sees it. */
    call->blocking = call->in.dst.count && call->in.dst.at->readonly;
    return true;
}

/* Channels that lie apart in the image, as in a permuted (C, H, W) tensor, do so in the result. */
static PyObject *allocate(xc_call *call, const xc_tiles_call *work, PyObject *dtype)
{
    const xc_operand *image = work->images->at;
    const int rank = (int)work->params.rank, dimensions = (int)work->params.dimensions;
    PyObject *frames,
        *shape = xc_call_own(call, xc_operand_shape(&(xc_operand){.shape = (int64_t *)work->shape,
                                                                  .ndim = 1 + rank}));
    if (!shape || (work->planes && !(frames = frames_module(call))))
        return NULL;
    if (work->planes)
        return PyObject_CallMethod(frames, "empty", "OnO", image->array, (Py_ssize_t)work->planes,
                                   shape);
    const int64_t *strides = image->strides + work->stacked;
    const bool planar = rank > dimensions && work->shape[rank] > 1 &&
                        xc_abs(strides[rank - 1]) > xc_abs(strides[dimensions - 1]);
    const bool floats = call->in.converting.asked && dtype == Py_None &&
                        !strstr(PyUnicode_AsUTF8AndSize(image->type, NULL), "float");
    return PyObject_CallMethod(xc_arrays, "empty_tiles", "OOiN", image->array, shape,
                               planar ? rank - dimensions : 0,
                               floats ? PyUnicode_FromString("float32") : Py_NewRef(dtype));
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
        COUNT,
        SIZES,
        DTYPE,
        CONVERT
    };
    xc_tiles_call work = {0};
    PyObject *out = values[OUT];
    PyObject *const lists[] = {values[ORIGINS], values[IMAGE_INDEX], values[COUNT], values[SIZES]};
    if (out == Py_None && call->planning)
        return PyErr_Format(PyExc_TypeError, "plan_gather() is missing the argument 'out'");
    if (out != Py_None && values[DTYPE] != Py_None)
        return PyErr_Format(PyExc_TypeError, "gather() takes out or dtype, not both");
    int dimensions;
    if ((out != Py_None && !read_out(call, out, XC_WRITE)) ||
        !read_images(call, &work, values[IMAGE], values[IMAGE_INDEX]) ||
        !(dimensions = read_size(&work, values[SIZE])) ||
        !read_lists(call, &work, lists, dimensions) || !read_channels(&work) ||
        !xc_converting_read(call, values + CONVERT) ||
        (values[PAD] != Py_None && !xc_padding_read(values[PAD], &work.params.padding)) ||
        !read_value(call, &work, values[VALUE]) ||
        (out == Py_None &&
         !read_out(call, out = xc_call_own(call, allocate(call, &work, values[DTYPE])), XC_FRESH)))
        return NULL;
    PyObject *result = submit(call, &work);
    if (call->planning)
        return result;
    return xc_succeeded(result) ? Py_NewRef(out) : NULL;
}

static PyObject *scatter_body(xc_call *call, PyObject *const *values)
{
    enum {
        IMAGE,
        ORIGINS,
        TILES,
        IMAGE_INDEX,
        COUNT,
        SIZES,
        CONVERT
    };
    xc_tiles_call work = {.scatter = true};
    PyObject *const lists[] = {values[ORIGINS], values[IMAGE_INDEX], values[COUNT], values[SIZES]};
    if (!read_images(call, &work, values[IMAGE], values[IMAGE_INDEX]) ||
        !read_lists(call, &work, lists, 0) || !xc_converting_read(call, values + CONVERT) ||
        !xc_call_operands(call, &call->in.src, values[TILES], NULL, "tiles", XC_READ))
        return NULL;
    if (!call->in.src.count)
        return PyErr_Format(PyExc_ValueError, "tiles is an empty list");
    const xc_operand *tiles = call->in.src.at;
    if (!work.params.count && tiles->ndim && !tiles->shape[0])
        return xc_call_submit(call, xc_run_copies, NULL);
    if (tiles->ndim <= (int)work.params.dimensions || (call->in.src.listed && !work.planes))
        return PyErr_Format(PyExc_ValueError, "tiles must be one array of shape (N, h, w) or (N, "
                                              "h, w, C), with an axis for each column of origins");
    memcpy(work.shape + 1, tiles->shape + 1, work.params.dimensions * sizeof *work.shape);
    return read_channels(&work) ? submit(call, &work) : NULL;
}

XC_DEFINE_OPERATION(gather, gather_body, 3, 6, "image", "origins", "size", "pad", "value", "out",
                    "image_index", "count", "sizes", "dtype", XC_CONVERT_NAMES)
XC_DEFINE_OPERATION(scatter, scatter_body, 3, 3, "image", "origins", "tiles", "image_index",
                    "count", "sizes", XC_CONVERT_NAMES)

#define LISTS "image_index=None, count=None, sizes=None, "

PyMethodDef xc_tiles_functions[] = {
    XC_OPERATION(gather,
                 "image, origins, size, pad='constant', value=0, out=None, *, " LISTS
                 "dtype=None, " XC_CONVERT_DEFAULTS ", stream=None",
                 "Cut a padded tile of `size` out of image at each origin.\n\n"
                 "size has 1 to 3 entries, for the image's first axes. The others are channels."),
    XC_OPERATION(scatter, "image, origins, tiles, *, " LISTS XC_CONVERT_DEFAULTS ", stream=None",
                 "Write each tile into image at its origin, clipped at the edges."),
    {NULL},
};
