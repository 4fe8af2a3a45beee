// flang's runtime: RANDOM_NUMBER, whose draws end the derivatives that they replace.
#include "fortran_descriptor.h"
#include "rule.h"

void _FortranARandomNumber(const Descriptor *harvest, const char *file, int line);

// One draw, as a `double`. It is never active, so its sweeps are never called.
ROLES(fortran_draw, "plain plain")
double RULED(fortran_draw)(int type, size_t bytes) {
  union { float narrow; double wide; } drawn;
  _FortranARandomNumber(&(Descriptor){(char *)&drawn, bytes, DESCRIPTOR_VERSION, 0, type, 0, 0}, NULL, 0);
  return type == REAL4 ? drawn.narrow : drawn.wide;
}
void TANGENT(fortran_draw)(void) {}
void AUGMENTED(fortran_draw)(void) {}
void REVERSE(fortran_draw)(void) {}

void FORTRAN(RandomNumber)(const Descriptor *harvest, POSITION) {
  __adjoin_refuse_if(harvest->type != REAL4 && harvest->type != REAL8, "RANDOM_NUMBER takes a kind other than 4 or 8");
  for (Index i = 0, count = element_count(harvest); i < count; i++) {
    double drawn = CALL_RULED(fortran_draw)(harvest->type, harvest->element_bytes);
    if (harvest->type == REAL4) *(float *)element(harvest, i) = (float)drawn;
    else *(double *)element(harvest, i) = drawn;
  }
}
