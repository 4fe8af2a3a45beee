// MPI as C++ programs hold it: in classes, vectors and templates.
#define OMPI_SKIP_MPICXX
#include <complex>
#include <vector>

#include "compare.h"

template <class T> MPI_Datatype datatype();
template <> MPI_Datatype datatype<int>() { return MPI_INT; }
template <> MPI_Datatype datatype<real>() { return REAL; }
template <> MPI_Datatype datatype<std::complex<real>>() { return sizeof(real) == 4 ? MPI_CXX_FLOAT_COMPLEX : MPI_CXX_DOUBLE_COMPLEX; }

class Ring {
  MPI_Comm comm;
  int me;
  std::vector<MPI_Request> requests;

public:
  Ring() { MPI_Comm_dup(WORLD, &comm), MPI_Comm_rank(comm, &me); }
  ~Ring() { MPI_Comm_free(&comm); }

  template <class T> void pass(const std::vector<T> &out, std::vector<T> &in) {
    MPI_Request request;
    MPI_Irecv(in.data(), in.size(), datatype<T>(), PREVIOUS(me), 0, comm, &request);
    requests.push_back(request);
    MPI_Isend(out.data(), out.size(), datatype<T>(), NEXT(me), 0, comm, &request);
    requests.push_back(request);
  }

  void finish() {
    MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
    requests.clear();
  }
};

// Each rank first says how much it will send.
static void ring(real *x, real *y) {
  Ring ring;
  std::vector<int> own_size{rank + 2}, size(1);
  ring.pass(own_size, size);
  ring.finish();
  std::vector<real> out(x, x + rank + 2), in(size[0]);
  ring.pass(out, in);
  ring.finish();
  EACH(i, size[0]) y[i] = in[i] * x[i];
}
static void ring_serial(Part *x, Part *y) { EACH(r, ranks) EACH(i, PREVIOUS(r) + 2) y[r][i] = x[PREVIOUS(r)][i] * x[r][i]; }

static void complex_sum(real *x, real *y) {
  std::complex<real> z(x[0], x[1] * x[2]);
  MPI_Allreduce(MPI_IN_PLACE, &z, 1, datatype<std::complex<real>>(), MPI_SUM, WORLD);
  y[0] = z.real() * z.imag();
}
static void complex_sum_serial(Part *x, Part *y) {
  real re = 0, im = 0;
  EACH(r, ranks) re += x[r][0], im += x[r][1] * x[r][2];
  EACH(r, ranks) y[r][0] = re * im;
}

static void check_all(void) { CHECK(ring) CHECK(complex_sum) }
