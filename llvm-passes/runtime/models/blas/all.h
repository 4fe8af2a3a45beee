// The routines, once a spelling has said how they take their arguments.

// Rules, whose sweeps call the library.
#include "calls.h"
#include "guarded.h"
#include "factors.h"
#include "products.h"
#include "triangular.h"
#include "loops.h"

// The rest are written in terms of those and of loops, and are differentiated as code.
#include "expressions.h"
#include "storage.h"
#include "blas_table.h"
#include "complex_table.h"
#include "eliminations.h"
#include "spectra.h"
#include "lapack_table.h"
