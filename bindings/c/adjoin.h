/* Entry points and markers of the adjoin plugin, for C and C++.
 *
 *   double dx[3] = {0};
 *   __adjoin_autodiff((void *)f, adjoin_const, 3, adjoin_dup, x, dx);
 *
 * No library defines these. The plugin replaces every use while the program is compiled, so an
 * undefined reference to one of them means that the plugin was not loaded:
 *
 *   clang-22 $(adjoin flags clang) -O2 program.c
 */
#ifndef ADJOIN_H
#define ADJOIN_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Reverse mode. Runs the function on the arguments that follow, seeds a float result with 1, and
 * adds the gradient to the shadows. Returns the adjoint of the first `adjoin_out` argument.
 *
 * For another result, declare a variant with any suffix. Its fields are the function's own result,
 * if `adjoin_primal_return` asks for it, and then the adjoints of the `adjoin_out` arguments:
 *
 *   typedef struct { double dx, dy; } Slopes;
 *   Slopes __adjoin_autodiff_slopes(void *function, ...);
 */
double __adjoin_autodiff(void *function, ...);

/* Forward mode. Each active argument is followed by its tangent. Returns the result's tangent. */
double __adjoin_fwddiff(void *function, ...);

/* Split mode. The first runs the function and returns a tape; a variant may return a struct of the tape and the
 * result. The second takes the same arguments, then the seed if the result is a float, then the tape. It frees the
 * tape, unless the marker `adjoin_nofree` is given. */
void *__adjoin_augmentfwd(void *function, ...);
double __adjoin_reverse(void *function, ...);
void __adjoin_free_tape(void *tape);

/* Calls the function as it is, once, and gives its result no derivative. It must not write over active
 * floats. For a result that is not a double, declare a variant with any suffix. */
double __adjoin_call_inactive(void *function, ...);

/* Returns the value, without its derivative. Takes variants too. */
double __adjoin_ignore_derivatives(double value);

/* Takes the gradient of `f` at `x`, and compares each of its `n` entries with finite differences. Returns how many are
 * not confirmed, and describes them on standard error. `data` is passed on, as a constant. */
size_t __adjoin_check(double (*f)(const double *x, void *data), size_t n, const double *x, void *data);

/* The same for a gradient that is given. `is_single` says that `f` has only the precision of a float. */
size_t __adjoin_compare(double (*f)(const double *x, void *data), void *data, size_t n, const double *x,
                        const double *gradient, int is_single);

/* Calls `solve`, which finds the `n` unknowns `u` at which `residual` sets `r` to zeros. `u` starts as its guess.
 * A derivative does not go through `solve`. It gives `u` the derivatives that the equations imply, by all that `p`
 * reaches. It may call either function more than once. */
void __adjoin_implicit(void (*solve)(size_t n, double *u, void *p),
                       void (*residual)(size_t n, const double *u, void *p, double *r), size_t n, double *u, void *p);

/* A matrix in compressed rows, with sorted columns. Start it as zeros, and pass it to each later call, which reuses
 * its pattern. A call that finds a new entry moves the arrays. */
typedef struct {
  size_t *row_start, *column;
  size_t colours; /* How many directions give all the entries. */
  double *value;
  void *state;
} adjoin_sparse;

/* The Jacobian at `x` of a function from `n` doubles to `m`. `p` is passed on, as a constant. */
void __adjoin_sparse_jacobian(void (*f)(const double *x, double *y, void *p), size_t n, const double *x, size_t m, void *p,
                              adjoin_sparse *jacobian);

/* The Hessian, with both of its triangles. */
void __adjoin_sparse_hessian(double (*f)(const double *x, void *p), size_t n, const double *x, void *p, adjoin_sparse *hessian);

/* Leaves it as zeros. */
void adjoin_sparse_free(adjoin_sparse *matrix);

/* The most bytes that the tape held during the last gradient that finished. */
size_t __adjoin_tape_peak(void);

/* Frees the tape memory that is kept between calls. */
void __adjoin_release_tapes(void);

/* Markers that go before an argument. */
extern int adjoin_const;     /* x: inactive. The default for integers. */
extern int adjoin_dup;       /* x, dx: with a shadow. The default for pointers. */
extern int adjoin_dupnoneed; /* x, dx: the same, where the final contents of x do not matter. */
extern int adjoin_out;       /* x: a float whose adjoint is returned. The default for floats. */

/* Several directions in one run. Each `adjoin_dup` argument then has a shadow for each, and each derivative that
 * is returned is an array. */
extern int adjoin_width;      /* N: how many directions. A constant. */
extern int adjoin_dupv;       /* stride, x, dx: the shadows of x are in one buffer, `stride` bytes apart. */
extern int adjoin_dupnoneedv; /* stride, x, dx: the same, where the final contents of x do not matter. */

/* Markers that stand alone. */
extern int adjoin_primal_return;    /* Return the function's own result first. */
extern int adjoin_const_return;     /* Do not seed the result. */
extern int adjoin_active_return;    /* Seed the result with 1. The default for floats. */
extern int adjoin_store_everything; /* Turn the tape optimisations off, to compare with them. */
extern int adjoin_tape_budget;      /* bytes: how large the tape may grow before loops run again instead. */
extern int adjoin_nofree;           /* Keep the tape, for another reverse half. */
extern int adjoin_runtime_activity; /* No effect: adjoin does this wherever it is needed. */
extern int adjoin_strong_zero;      /* No effect, likewise. */

/* Each of these gives a function, or a global, a rule. They go at file or namespace scope.
 *
 *   double norm(const double *x, int n);
 *   double norm_augmented(const double *x, double *dx, int n) { return norm(x, n); }
 *   void norm_reverse(const double *x, double *dx, int n, double seed) { ... }
 *   ADJOIN_GRADIENT(norm, norm_augmented, norm_reverse);
 */
#define ADJOIN_GRADIENT(f, augmented, reverse) ADJOIN_REGISTER(register_gradient, (void *)f, (void *)augmented, (void *)reverse)
#define ADJOIN_DERIVATIVE(f, forward) ADJOIN_REGISTER(register_derivative, (void *)f, (void *)forward)
#define ADJOIN_INACTIVE_FUNCTION(f) ADJOIN_REGISTER(inactivefn, (void *)f)
#define ADJOIN_INACTIVE_GLOBAL(global) ADJOIN_REGISTER(inactive_global, (void *)&global)
#define ADJOIN_FUNCTION_LIKE(f, name) ADJOIN_REGISTER(function_like, (void *)f, (void *)name)
#define ADJOIN_ALLOCATOR(allocate, size_index, free_indices, free)                                                     \
  ADJOIN_REGISTER(allocation_like, (void *)allocate, (void *)size_index, (void *)free_indices, (void *)free)

#define ADJOIN_REGISTER(word, ...) __attribute__((used)) static void *ADJOIN_NUMBERED(__adjoin_##word##_, __COUNTER__)[] = {__VA_ARGS__}
#define ADJOIN_NUMBERED(name, number) ADJOIN_JOINED(name, number)
#define ADJOIN_JOINED(name, number) name##number

#ifdef __cplusplus
}

/* Typed forms, which take any function and name their result:
 *
 *   auto [dx, dy] = __adjoin_autodiff<Slopes>(f, 1.0, 2.0);
 */
template <typename Result, typename... Arguments> Result __adjoin_autodiff(Arguments...);
template <typename Result, typename... Arguments> Result __adjoin_fwddiff(Arguments...);
template <typename Result, typename... Arguments> Result __adjoin_augmentfwd(Arguments...);
template <typename Result, typename... Arguments> Result __adjoin_reverse(Arguments...);
template <typename Result, typename... Arguments> Result __adjoin_call_inactive(Arguments...);
template <typename Value> Value __adjoin_ignore_derivatives(Value);
#endif

#endif
