/*
 * Halo exchange. A cube of heat is solved twice: whole, and cut into 2 x 2 x 2 subdomains that
 * swap their faces through one xcopy plan before each step. The results must agree to the bit.
 *
 * usage: heat [CELLS [STEPS]]
 */
#include "../example.h"
#include "stencil.h"

enum {
    PARTS = 8, /* bit a of a subdomain's number is its position along axis a */
    FACES = PARTS * 3
};

/* A cube with a layer of ghost cells around it. Steps go back and forth between two copies. */
typedef struct grid {
    size_t side;
    xcopy_buffer *cells[2];
} grid;

static grid grid_create(const machine *m, xcopy_kind kind, size_t inner)
{
    grid g = {.side = inner + 2};
    for (int i = 0; i < 2; i++)
        g.cells[i] = allocate(m, kind, g.side * g.side * g.side * sizeof(double));
    return g;
}

static void grid_release(const machine *m, const grid *g)
{
    for (int i = 0; i < 2; i++)
        check(xcopy_buffer_release(g->cells[i], m->queue));
}

static xcopy_side grid_at(const grid *g, int copy, const size_t cell[3])
{
    return (xcopy_side){.buffer = g->cells[copy],
                        .x = cell[0] * sizeof(double),
                        .y = cell[1],
                        .z = cell[2],
                        .row_pitch = g->side * sizeof(double),
                        .slice_pitch = g->side * g->side * sizeof(double)};
}

static xcopy_memcpy3d_params box(xcopy_side dst, xcopy_side src, const size_t cells[3])
{
    return *xcopy_memcpy3d_params(.src = src, .dst = dst, .width = cells[0] * sizeof(double),
                                  .height = cells[1], .depth = cells[2]);
}

static void grid_step(const machine *m, const grid *g, int from)
{
    double *next = xcopy_buffer_ptr(g->cells[!from]);
    const double *now = xcopy_buffer_ptr(g->cells[from]);
#ifdef XCOPY_HAVE_CUDA
    if (m->device != XCOPY_HOST) {
        const char *error = stencil_launch(next, now, g->side, xcopy_queue_stream(m->queue));
        check(error ? xcopy_error_set(XCOPY_ERR_DRIVER, "the stencil: %s", error) : XCOPY_OK);
        return;
    }
#endif
    (void)m;
    for (size_t z = 1; z < g->side - 1; z++) {
        for (size_t y = 1; y < g->side - 1; y++) {
            for (size_t x = 1; x < g->side - 1; x++)
                stencil_cell(next, now, g->side, x, y, z);
        }
    }
}

/* Each subdomain fills a ghost layer from each of its three neighbours: 24 boxes, one plan. */
static xcopy_plan *plan_exchange(const machine *m, const grid parts[PARTS])
{
    const size_t n = parts->side - 2;
    xcopy_memcpy3d_params faces[FACES];
    for (int part = 0; part < PARTS; part++) {
        for (int axis = 0; axis < 3; axis++) {
            const bool upper = part >> axis & 1;
            size_t from[3] = {1, 1, 1}, to[3] = {1, 1, 1}, cells[3] = {n, n, n};
            from[axis] = upper ? n : 1;
            to[axis] = upper ? 0 : n + 1;
            cells[axis] = 1;
            faces[part * 3 + axis] = box(grid_at(&parts[part], 0, to),
                                         grid_at(&parts[part ^ 1 << axis], 0, from), cells);
        }
    }
    xcopy_plan *plan = NULL;
    check(xcopy_plan_memcpy3d(m->ctx, faces, FACES, m->queue, &plan));
    return plan;
}

/* The plan was made for copy 0, and runs on copy 1 with new base addresses. */
static void exchange(const machine *m, const xcopy_plan *plan, const grid parts[PARTS], int copy)
{
    xcopy_rebase bases[PARTS];
    for (int i = 0; i < PARTS; i++)
        bases[i] = (xcopy_rebase){xcopy_buffer_ptr(parts[i].cells[0]), .buffer = parts[i].cells[1]};
    check(xcopy_plan_run_rebased(plan, bases, copy ? PARTS : 0, m->queue));
}

/* Cuts the whole into subdomains, with their ghosts; or joins their interiors into it. */
static void transfer(const machine *m, const grid *whole, const grid parts[PARTS], int copy,
                     bool join)
{
    const size_t n = parts->side - 2, skip = join, cells = join ? n : n + 2;
    xcopy_memcpy3d_params boxes[PARTS];
    for (size_t i = 0; i < PARTS; i++) {
        const size_t corner[3] = {(i & 1) * n + skip, (i >> 1 & 1) * n + skip, (i >> 2) * n + skip};
        const xcopy_side outer = grid_at(whole, copy, corner);
        const xcopy_side inner = grid_at(&parts[i], copy, (size_t[]){skip, skip, skip});
        boxes[i] = box(join ? outer : inner, join ? inner : outer, (size_t[]){cells, cells, cells});
    }
    check(xcopy_memcpy3d_batch(m->ctx, boxes, PARTS, m->queue));
}

static void time_exchange(const machine *m, const xcopy_plan *plan, size_t n)
{
    enum {
        ROUNDS = 100
    };
    check(xcopy_queue_wait(m->queue));
    const double start = seconds();
    for (int i = 0; i < ROUNDS; i++)
        check(xcopy_plan_run(plan, m->queue));
    check(xcopy_queue_wait(m->queue));
    const double each = (seconds() - start) / ROUNDS,
                 bytes = (double)(FACES * n * n * sizeof(double));
    printf("halo exchange by %s: %d faces, %.2f MB in %.1f us, %.1f GB/s\n",
           xcopy_plan_backend(plan, 0), FACES, bytes / 1e6, each * 1e6, bytes / each / 1e9);
}

/* Leaves the undivided result in `host`'s copy 0, and the divided one in its copy 1. */
static void solve(const machine *m, const grid *host, size_t steps)
{
    const size_t cells = host->side - 2;
    const grid whole = grid_create(m, m->near, cells);
    grid parts[PARTS];
    for (int i = 0; i < PARTS; i++)
        parts[i] = grid_create(m, m->near, cells / 2);
    for (int copy = 0; copy < 2; copy++) {
        copy_all(m, whole.cells[copy], host->cells[0]);
        transfer(m, &whole, parts, copy, false);
    }

    xcopy_plan *plan = plan_exchange(m, parts);
    int now = 0;
    for (size_t step = 0; step < steps; step++, now = !now) {
        grid_step(m, &whole, now);
        exchange(m, plan, parts, now);
        for (int i = 0; i < PARTS; i++)
            grid_step(m, &parts[i], now);
    }

    /* The subdomains are joined over the initial state, so that they alone can make it right. */
    copy_all(m, host->cells[1], host->cells[0]);
    copy_all(m, host->cells[0], whole.cells[now]);
    copy_all(m, whole.cells[now], host->cells[1]);
    transfer(m, &whole, parts, now, true);
    copy_all(m, host->cells[1], whole.cells[now]);
    time_exchange(m, plan, cells / 2);

    check(xcopy_plan_release(plan, m->queue));
    for (int i = 0; i < PARTS; i++)
        grid_release(m, &parts[i]);
    grid_release(m, &whole);
}

static size_t argument(int argc, char **argv, int index, size_t fallback)
{
    if (index >= argc)
        return fallback;
    char *rest;
    const size_t value = strtoul(argv[index], &rest, 10);
    return *rest || value > 100000 ? 0 : value;
}

int main(int argc, char **argv)
{
    machine m = machine_open();
    const size_t cells = argument(argc, argv, 1, m.device == XCOPY_HOST ? 128 : 384);
    const size_t steps = argument(argc, argv, 2, 50);
    if (argc > 3 || cells == 0 || cells % 2 || steps == 0) {
        fprintf(stderr, "usage: heat [CELLS [STEPS]], both from 1 to 100000, and CELLS even\n");
        machine_close(&m);
        return 2;
    }
    printf("heat: %zu^3 cells in %d subdomains, %zu steps, on %s\n", cells, PARTS, steps,
           m.info.name);

    const grid host = grid_create(&m, m.far, cells);
    const size_t count = host.side * host.side * host.side;
    double *undivided = xcopy_buffer_ptr(host.cells[0]), *divided = xcopy_buffer_ptr(host.cells[1]);
    for (size_t i = 0; i < count; i++)
        undivided[i] = (double)(i * 2654435761u % 1000);
    solve(&m, &host, steps);

    uint64_t wrong = 0;
    for (size_t i = 0; i < count; i++)
        wrong += undivided[i] != divided[i];
    const int status = report(&m, wrong, "cells of the divided and undivided runs");
    grid_release(&m, &host);
    machine_close(&m);
    return status;
}
