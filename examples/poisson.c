/* Solves Poisson's equation on a square by conjugate gradients, and checks the answer against the
 * known one. Each rank holds a band of rows. Usage: poisson [REPEATS]. Plain MPI: nothing here
 * knows of weft. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 64, MAX_STEPS = 2000 };

/* Rows 1 to `rows` are ours. The border holds the neighbours' rows, or the boundary's zeros. */
typedef double field[SIDE + 2][SIDE + 2];

static int rank, ranks, first_row, rows;

static void apply_laplacian(field in, field out)
{
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Sendrecv(&in[1][1], SIDE, MPI_DOUBLE, above, 0, &in[rows + 1][1], SIDE, MPI_DOUBLE, below,
                 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&in[rows][1], SIDE, MPI_DOUBLE, below, 1, &in[0][1], SIDE, MPI_DOUBLE, above, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 1; i <= rows; i++)
        for (int j = 1; j <= SIDE; j++)
            out[i][j] = 4 * in[i][j] - in[i - 1][j] - in[i + 1][j] - in[i][j - 1] - in[i][j + 1];
}

static double dot(field a, field b)
{
    double sum = 0;
    for (int i = 1; i <= rows; i++)
        for (int j = 1; j <= SIDE; j++)
            sum += a[i][j] * b[i][j];
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

/* y = a x + b y */
static void combine(double a, field x, double b, field y)
{
    for (int i = 1; i <= rows; i++)
        for (int j = 1; j <= SIDE; j++)
            y[i][j] = a * x[i][j] + b * y[i][j];
}

/* Recovers `exact` from its Laplacian, and returns the norm of the error. */
static double solve(field exact)
{
    field solution = {{0}}, residual = {{0}}, direction = {{0}}, image = {{0}};
    apply_laplacian(exact, residual);
    combine(1, residual, 0, direction);
    double norm = dot(residual, residual);
    for (int step = 0; step < MAX_STEPS && norm > 1e-20; step++) {
        apply_laplacian(direction, image);
        double length = norm / dot(direction, image), previous = norm;
        combine(length, direction, 1, solution);
        combine(-length, image, 1, residual);
        norm = dot(residual, residual);
        combine(1, residual, norm / previous, direction);
    }
    combine(-1, exact, 1, solution);
    return sqrt(dot(solution, solution));
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long repeats = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    if (ranks > SIDE || repeats < 1) {
        fprintf(stderr, "usage: poisson [REPEATS], on at most %d ranks\n", SIDE);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    first_row = SIDE * rank / ranks;
    rows = SIDE * (rank + 1) / ranks - first_row;

    static field exact;
    for (int i = 1; i <= rows; i++)
        for (int j = 1; j <= SIDE; j++)
            exact[i][j] = sin(0.01 * (first_row + i) * j);

    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    int correct = 1;
    for (long i = 0; i < repeats; i++)
        correct &= solve(exact) < 1e-6;
    if (rank == 0)
        printf("%.3f s for %ld solves, %s\n", MPI_Wtime() - start, repeats,
               correct ? "all correct" : "WRONG");
    MPI_Finalize();
    return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
