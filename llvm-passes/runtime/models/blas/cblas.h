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
#define ORDER_PARAMETER int order,
#define ORDER(by_rows) (by_rows) ? ROW_MAJOR : COLUMN_MAJOR,
#define BY_ROWS (order == ROW_MAJOR)
#define LENGTHS(...)

// How LAPACK's routines give their status.
#define STATUS int
#define STATUS_PARAMETER
#define WITH_STATUS(routine, ...) routine(__VA_ARGS__)
#define WITH_FLAG_AND_STATUS WITH_STATUS
#define FINISH(status) return (status)

#include "calls.h"
#include "guarded.h"
#include "factors.h"
#include "products.h"

#include "loops.h"
