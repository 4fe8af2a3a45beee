// Runs one routine on parts of one array. Included for each precision, with REAL, NAME, CBLAS, LAPACKE and FORTRAN.

static void NAME(with_cblas)(const Case *c, REAL *v) {
  REAL *a = v + A, *b = v + B, *out = v + C;
  int order = c->by_rows ? CblasRowMajor : CblasColMajor, pivots[N + 1];
  int first = c->first ? CblasTrans : CblasNoTrans, second = c->second ? CblasTrans : CblasNoTrans;
  char uplo = "LU"[c->first];
  switch (c->routine) {
  case DOT: *out = CBLAS(dot)(N, a, c->incx, b, c->incy); break;
  case NRM2: *out = CBLAS(nrm2)(N, a, c->incx); break;
  case AXPY: CBLAS(axpy)(N, v[ALPHA], a, c->incx, b, c->incy); break;
  case SCAL: CBLAS(scal)(N, v[ALPHA], a, c->incx); break;
  case COPY: CBLAS(copy)(N, a, c->incx, b, c->incy); break;
  case GEMV: CBLAS(gemv)(order, first, c->m, N, v[ALPHA], a, LEAD, b, c->incx, v[BETA], out, c->incy); break;
  case GEMM: CBLAS(gemm)(order, first, second, c->m, N, 2, v[ALPHA], a, LEAD, b, LEAD - 1, v[BETA], out, LEAD); break;
  case GETRF: LAPACKE(getrf)(order, c->m, N, a, LEAD, pivots); break;
  case GESV: LAPACKE(gesv)(order, N, 2, a, LEAD, pivots, b, LEAD - 1); break;
  case POTRF: LAPACKE(potrf)(order, uplo, N, out, LEAD); break;
  case POSV: LAPACKE(posv)(order, uplo, N, 2, out, LEAD, b, LEAD - 1); break;
  case POTRS: LAPACKE(potrs)(order, uplo, N, 2, out, LEAD, b, LEAD - 1); break;
  case GETRS: LAPACKE(getrs)(order, "NT"[c->first], N, 2, out, LEAD, (int[]){3, 4, 3, 4}, b, LEAD - 1); break;
  }
}

REAL FORTRAN(dot)(), FORTRAN(nrm2)();
void FORTRAN(axpy)(), FORTRAN(scal)(), FORTRAN(copy)(), FORTRAN(gemv)(), FORTRAN(gemm)();

static void NAME(with_fortran)(const Case *c, REAL *v) {
  REAL *a = v + A, *b = v + B, *out = v + C;
  int n = N, two = 2, lead = LEAD, less = LEAD - 1, pivots[N + 1], info;
  const char *first = &"nt"[c->first], *second = &"NC"[c->second], *uplo = &"Lu"[c->first];
  size_t one = 1;
  switch (c->routine) {
  case DOT: *out = FORTRAN(dot)(&n, a, &c->incx, b, &c->incy); break;
  case NRM2: *out = FORTRAN(nrm2)(&n, a, &c->incx); break;
  case AXPY: FORTRAN(axpy)(&n, v + ALPHA, a, &c->incx, b, &c->incy); break;
  case SCAL: FORTRAN(scal)(&n, v + ALPHA, a, &c->incx); break;
  case COPY: FORTRAN(copy)(&n, a, &c->incx, b, &c->incy); break;
  case GEMV: FORTRAN(gemv)(first, &c->m, &n, v + ALPHA, a, &lead, b, &c->incx, v + BETA, out, &c->incy); break;
  case GEMM: FORTRAN(gemm)(first, second, &c->m, &n, &two, v + ALPHA, a, &lead, b, &less, v + BETA, out, &lead); break;
  case GETRF: FORTRAN(getrf)(&c->m, &n, a, &lead, pivots, &info); break;
  case GESV: FORTRAN(gesv)(&n, &two, a, &lead, pivots, b, &less, &info); break;
  case POTRF: FORTRAN(potrf)(uplo, &n, out, &lead, &info, one); break;
  case POSV: FORTRAN(posv)(uplo, &n, &two, out, &lead, b, &less, &info, one); break;
  case POTRS: FORTRAN(potrs)(uplo, &n, &two, out, &lead, b, &less, &info, one); break;
  case GETRS: FORTRAN(getrs)(first, &n, &two, out, &lead, (int[]){3, 4, 3, 4}, b, &less, &info, one); break;
  }
}

// Gives the tangent along `along`, and the gradient of the product with `seed`.
static void NAME(derive)(const Case *c, const double *at, const double *along, const double *seed, double *tangent,
                         double *gradient) {
  REAL v[SIZE], dv[SIZE];
  EACH(i) v[i] = at[i], dv[i] = along[i];
  if (c->is_fortran) __adjoin_fwddiff((void *)NAME(with_fortran), adjoin_const, c, v, dv);
  else __adjoin_fwddiff((void *)NAME(with_cblas), adjoin_const, c, v, dv);
  EACH(i) tangent[i] = dv[i], v[i] = at[i], dv[i] = seed[i];
  if (c->is_fortran) __adjoin_autodiff((void *)NAME(with_fortran), adjoin_const, c, v, dv);
  else __adjoin_autodiff((void *)NAME(with_cblas), adjoin_const, c, v, dv);
  EACH(i) gradient[i] = dv[i];
}

#undef REAL
#undef NAME
#undef CBLAS
#undef LAPACKE
#undef FORTRAN
