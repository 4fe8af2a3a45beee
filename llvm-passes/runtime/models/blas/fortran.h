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
#define IS_CONJUGATED(flag) is_letter(*(flag), 'C')
#define IS_LOWER(flag) is_letter(*(flag), 'L')
#define IS_UNIT(flag) is_letter(*(flag), 'U')
#define IS_RIGHT(flag) is_letter(*(flag), 'R')
#define ORDER_PARAMETER
#define ORDER(by_rows)
#define BY_ROWS false
#define LENGTHS(...) , __VA_ARGS__

// How LAPACK's routines give their status.
#define STATUS void
#define STATUS_PARAMETER , void *info
#define WITH_STATUS(routine, ...) ({ long info = 0; routine(__VA_ARGS__, &info); (int)info; })
#define WITH_FLAG_AND_STATUS(routine, ...) ({ long info = 0; routine(__VA_ARGS__, &info, 1); (int)info; })
#define WITH_FLAGS_AND_STATUS(routine, ...) ({ long info = 0; routine(__VA_ARGS__, &info, 1, 1); (int)info; })
#define FINISH(status) set_integer(info, 0, status)

#define WORKING(name, parameters, work, query, ...)                                                                    \
  void MODEL(LAPACK(name))(EXPAND parameters, EXPAND work, int *info) { FINISH(IS_QUERY ? (query, 0) : (__VA_ARGS__)); }
#define WORKLESS(name, parameters, ...)                                                                                \
  void MODEL(LAPACK(name))(EXPAND parameters, int *info) { FINISH((__VA_ARGS__)); }
#define IS_CBLAS 0

#include "all.h"
