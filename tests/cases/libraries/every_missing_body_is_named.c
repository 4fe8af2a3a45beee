// One refusal names each function that lacks a body, and the library that has it.
// levels: once
// run: clang-22 -c -DLIBRARY $F -o $T/l.o && ar rcs $T/libshapes.a $T/l.o && ! clang-22 -O2 $LTO $F -L$T -lshapes -lgsl -o $T/a 2>$T/said && grep 'in libshapes.a: `area`, `volume`' $T/said && grep 'in libgsl.so: `gsl_ran_gaussian_pdf`' $T/said
#ifdef LIBRARY
double area(double r) { return 3 * r * r; }
double volume(double r) { return 4 * r * r * r; }
#else
#include <adjoin.h>

double area(double), volume(double), gsl_ran_gaussian_pdf(double, double);
static double f(double r) { return area(r) / volume(r) + gsl_ran_gaussian_pdf(r, 1); }
int main(int count, char **words) { return __adjoin_autodiff((void *)f, 1.0 * count) > 0; }
#endif
