/* Lets a wave of heat fade on a torus, and checks the result against the known one. Each PE holds a
 * tile, and sends its edges to four neighbours with a signal, so no step needs a barrier.
 * Usage: halo [STEPS]. Plain OpenSHMEM: nothing here knows of weft. */
#include <math.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 64 };
enum direction { NORTH, SOUTH, WEST, EAST, DIRECTIONS };

static const double RATE = 0.2;
static const double TURN = 6.283185307179586;

/* Steps alternate between two tiles, since a neighbour can be one step ahead but never two. Rows
 * and columns 1 to SIDE are ours, and the border is the halo. */
static double tiles[2][SIDE + 2][SIDE + 2];
static uint64_t steps_from[DIRECTIONS]; /* how many edges have arrived from there */

static int columns, rows, x, y; /* of the grid of PEs, and this PE's place in it */

static void arrange_pes(void)
{
    int pes = shmem_n_pes();
    for (int divisor = 1; divisor * divisor <= pes; divisor++)
        if (pes % divisor == 0)
            rows = divisor;
    columns = pes / rows;
    x = shmem_my_pe() % columns;
    y = shmem_my_pe() / columns;
}

static int neighbour(int right, int down)
{
    return (y + down + rows) % rows * columns + (x + right + columns) % columns;
}

static void send_row(double *dest, const double *source, enum direction seen_from, int pe)
{
    shmem_put_signal(dest, source, SIDE, &steps_from[seen_from], 1, SHMEM_SIGNAL_ADD, pe);
}

static void send_column(double *dest, const double *source, enum direction seen_from, int pe)
{
    shmem_iput(dest, source, SIDE + 2, SIDE + 2, SIDE, pe);
    shmem_fence();
    shmem_signal_add(&steps_from[seen_from], 1, pe);
}

static void advance(long step)
{
    double(*now)[SIDE + 2] = tiles[step % 2];
    double(*then)[SIDE + 2] = tiles[(step + 1) % 2];
    send_row(&now[SIDE + 1][1], &now[1][1], SOUTH, neighbour(0, -1));
    send_row(&now[0][1], &now[SIDE][1], NORTH, neighbour(0, 1));
    send_column(&now[1][SIDE + 1], &now[1][1], EAST, neighbour(-1, 0));
    send_column(&now[1][0], &now[1][SIDE], WEST, neighbour(1, 0));
    for (int from = 0; from < DIRECTIONS; from++)
        shmem_signal_wait_until(&steps_from[from], SHMEM_CMP_GT, (uint64_t)step);
    for (int i = 1; i <= SIDE; i++)
        for (int j = 1; j <= SIDE; j++)
            then[i][j] = (1 - 4 * RATE) * now[i][j] +
                         RATE * (now[i - 1][j] + now[i + 1][j] + now[i][j - 1] + now[i][j + 1]);
}

/* The wave keeps its shape, and shrinks by the same factor in each step. */
static double exact(int i, int j, long steps)
{
    double down = TURN / (rows * SIDE);
    double across = TURN / (columns * SIDE);
    double factor = 1 - RATE * (4 - 2 * cos(down) - 2 * cos(across));
    return pow(factor, (double)steps) * sin(down * (y * SIDE + i) + across * (x * SIDE + j));
}

static double largest_error(long steps)
{
    static double error;
    for (int i = 1; i <= SIDE; i++)
        for (int j = 1; j <= SIDE; j++)
            error = fmax(error, fabs(tiles[steps % 2][i][j] - exact(i, j, steps)));
    shmem_max_reduce(SHMEM_TEAM_WORLD, &error, &error, 1);
    return error;
}

int main(int argc, char **argv)
{
    char *rest = "";
    long steps = argc > 1 ? strtol(argv[1], &rest, 10) : 1000;
    if (argc > 2 || *rest || steps < 1) {
        fprintf(stderr, "usage: halo [STEPS]\n");
        return 2;
    }
    shmem_init();
    arrange_pes();
    for (int i = 1; i <= SIDE; i++)
        for (int j = 1; j <= SIDE; j++)
            tiles[0][i][j] = exact(i, j, 0);
    for (long step = 0; step < steps; step++)
        advance(step);
    double error = largest_error(steps);
    if (shmem_my_pe() == 0)
        printf("%ld steps on %d by %d PEs: the largest error is %.1e\n", steps, columns, rows,
               error);
    shmem_finalize();
    return error > 1e-10;
}
