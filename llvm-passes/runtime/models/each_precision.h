// Includes the file that TEMPLATE names once for each C floating type, with:
//   REAL       the type
//   F(name)    libm's name for that type, as in F(sin)
//   ARITH(op)  the compiler runtime's name for a complex operation, as in ARITH(mul)

#define REAL float
#define F(name) name##f
#define ARITH(op) __##op##sc3
#include TEMPLATE
#undef REAL
#undef F
#undef ARITH

#define REAL double
#define F(name) name
#define ARITH(op) __##op##dc3
#include TEMPLATE
#undef REAL
#undef F
#undef ARITH

#define REAL long double
#define F(name) name##l
#if __LDBL_MANT_DIG__ == 113
#define ARITH(op) __##op##tc3
#else
#define ARITH(op) __##op##xc3
#endif
#include TEMPLATE
#undef REAL
#undef F
#undef ARITH
