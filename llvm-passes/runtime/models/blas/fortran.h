// The Fortran spellings. BLAS(name) and LAPACK(name) are the symbols for one precision.
#include "views.h"

// How the library takes its arguments. The length of each character argument comes last.
#define IN(type) const type *
#define PASS(type, value) &(type){value}
#define VALUE(parameter) (*(parameter))
#define FLAG const char *
#define TRANSPOSE_FLAG(is_transposed) ((is_transposed) ? "T" : "N")
#define SIDE_FLAG(is_right) ((is_right) ? "R" : "L")
#define TRIANGLE_FLAG(is_lower) ((is_lower) ? "L" : "U")
#define DIAGONAL_FLAG(is_unit) ((is_unit) ? "U" : "N")
#define IS_TRANSPOSED(flag) (!is_letter(*(flag), 'N'))
#define ORDER_PARAMETER
#define ORDER(by_rows)
#define BY_ROWS false
#define LENGTHS(...) , __VA_ARGS__

// How LAPACK's routines give their status.
#define STATUS void
#define STATUS_PARAMETER , int *info
#define WITH_STATUS(routine, ...) ({ int info; routine(__VA_ARGS__, &info); info; })
#define WITH_FLAG_AND_STATUS(routine, ...) ({ int info; routine(__VA_ARGS__, &info, 1); info; })
#define FINISH(status) *info = (status)

#include "calls.h"
#include "guarded.h"
#include "factors.h"
#include "products.h"

#include "loops.h"
