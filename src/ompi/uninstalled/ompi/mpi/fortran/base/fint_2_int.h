/* Stands in for a header that Open MPI's op.h includes, and that Debian leaves out. */
#pragma once

#define OMPI_INT_2_FINT(number) ((MPI_Fint)(number))
