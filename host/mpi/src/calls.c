// MPI's handles and constants are macros that differ between its implementations, so they stay in
// C. The Rust bindings would need libclang, which clusters seldom have. An error ends the job.

#include <mpi.h>

// Returns whether any one thread may call MPI.
int roundpen_mpi_start(int *own, int *local, int *count) {
    int threading;
    MPI_Comm machine;
    MPI_Init_thread(0, 0, MPI_THREAD_SERIALIZED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, own);
    MPI_Comm_size(MPI_COMM_WORLD, count);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, *own, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, local);
    MPI_Comm_free(&machine);
    return threading >= MPI_THREAD_SERIALIZED;
}

void roundpen_mpi_finish(void) {
    MPI_Finalize();
}

void roundpen_mpi_send(int to, const unsigned char *bytes, int count) {
    MPI_Send(bytes, count, MPI_BYTE, to, 0, MPI_COMM_WORLD);
}

// The length of the next message, or -1 if none has begun to arrive.
int roundpen_mpi_probe(int from) {
    int arrived, count = -1;
    MPI_Status status;
    MPI_Iprobe(from, 0, MPI_COMM_WORLD, &arrived, &status);
    if (arrived) {
        MPI_Get_count(&status, MPI_BYTE, &count);
    }
    return count;
}

void roundpen_mpi_receive(int from, unsigned char *bytes, int count) {
    MPI_Recv(bytes, count, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void roundpen_mpi_sum(int own, float *values, int count) {
    MPI_Reduce(own == 0 ? MPI_IN_PLACE : values, own == 0 ? values : 0, count, MPI_FLOAT, MPI_SUM,
               0, MPI_COMM_WORLD);
}

void roundpen_mpi_spread(float *values, int count) {
    MPI_Bcast(values, count, MPI_FLOAT, 0, MPI_COMM_WORLD);
}
