extern "C" __global__ void gate(int n, double scale, const double *x, double *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = sin(scale * x[i]) * x[(i + 1) % n];
}

// Its gradient needs a workspace, for the values that it overwrites.
extern "C" __global__ void relax(int steps, double *u) {
  extern __shared__ double ring[];
  int t = threadIdx.x;
  ring[t] = u[t];
  for (int step = 0; step < steps; step++) {
    __syncthreads();
    double next = ring[t] + 0.001 * sin(ring[t] * ring[(t + 1) % blockDim.x]);
    __syncthreads();
    ring[t] = next;
  }
  u[t] = ring[t];
}
