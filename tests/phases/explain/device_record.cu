__global__ void f(float *x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int j = 0; j < i % 8; j++) x[i * 8 + j] = sinf(x[i * 8 + j / 2]);
}
