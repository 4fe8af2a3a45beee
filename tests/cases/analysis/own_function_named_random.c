// The program's own `random` and `write`, in another file, have other prototypes than the C library's.
// run: clang-22 -fno-builtin -w $O -DLIBRARY -c $F -o $T/l.o && clang-22 -fno-builtin -w $AD $O -g $F $T/l.o -o $T/a && $T/a
// or: refused
double random(double scale);

#ifdef LIBRARY
double random(double scale) { return 0.25 * scale; }
#else
double __adjoin_autodiff(void *, ...);

static double f(double x) { return x + random(x); }
int main(void) { return __adjoin_autodiff((void *)f, 2.0) != 1.25; }
#endif
