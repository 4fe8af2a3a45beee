// The CBLAS and LAPACKE spellings. BLAS(name) and LAPACK(name) are the symbols for one precision.
#include "views.h"

enum { ROW_MAJOR = 101, COLUMN_MAJOR };
enum { NO_TRANSPOSE = 111, TRANSPOSE, CONJUGATE_TRANSPOSE };
enum { UPPER = 121, LOWER };
enum { NON_UNIT = 131, UNIT };
enum { LEFT = 141, RIGHT };

// How the library takes its arguments.
#define IN(type) type
#define PASS(type, value) (value)
#define VALUE(parameter) (parameter)
#define FLAG int
#define TRANSPOSE_FLAG(is_transposed) ((is_transposed) ? TRANSPOSE : NO_TRANSPOSE)
#define SIDE_FLAG(is_right) ((is_right) ? RIGHT : LEFT)
#define TRIANGLE_FLAG(is_lower) ((is_lower) ? LOWER : UPPER)
#define DIAGONAL_FLAG(is_unit) ((is_unit) ? UNIT : NON_UNIT)
#define IS_TRANSPOSED(flag) ((flag) == TRANSPOSE || (flag) == CONJUGATE_TRANSPOSE)
#define IS_CONJUGATED(flag) ((flag) == CONJUGATE_TRANSPOSE)
#define IS_LOWER(flag) ((flag) == LOWER)
#define IS_UNIT(flag) ((flag) == UNIT)
#define IS_RIGHT(flag) ((flag) == RIGHT)
#define ORDER_PARAMETER int order,
#define ORDER(by_rows) (by_rows) ? ROW_MAJOR : COLUMN_MAJOR,
#define BY_ROWS (order == ROW_MAJOR)
#define LENGTHS(...)

// How LAPACK's routines give their status.
#define STATUS int
#define STATUS_PARAMETER
#define WITH_STATUS(routine, ...) routine(__VA_ARGS__)
#define WITH_FLAG_AND_STATUS WITH_STATUS
#define WITH_FLAGS_AND_STATUS WITH_STATUS
#define FINISH(status) return (status)

// LAPACKE has a routine with and one without the last parameters, which are for work space.
#define WORKING(name, parameters, work, query, ...)                                                                    \
  int MODEL(LAPACK(name))(int order, EXPAND parameters) { return __VA_ARGS__; }                                        \
  int MODEL(LAPACK_WORK(name))(int order, EXPAND parameters, EXPAND work) { return IS_QUERY ? (query, 0) : (__VA_ARGS__); }
#define WORKLESS(name, parameters, ...)                                                                                \
  int MODEL(LAPACK(name))(int order, EXPAND parameters) { return __VA_ARGS__; }                                        \
  int MODEL(LAPACK_WORK(name))(int order, EXPAND parameters) { return __VA_ARGS__; }
#define IS_CBLAS 1

#include "all.h"
