__global__ void f(const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int j = 0; j < n; j++) sum += x[j] * x[j];
  for (int j = 0; j < n; j++) sum = sinf(sum);
  y[i] = sum;
}
