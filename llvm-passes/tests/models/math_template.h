// The body of math.c for one precision.

REAL complex ARITH(mul)(REAL, REAL, REAL, REAL), ARITH(div)(REAL, REAL, REAL, REAL);
REAL MODEL(F(digamma))(REAL), MODEL(F(trigamma))(REAL);

static void F(compare_complex)(REAL x, REAL y) {
  REAL complex z = __builtin_complex(x, y), w = __builtin_complex((REAL)1.5, (REAL)-0.25);
  EXPECT_CLOSE(ARITH(mul), 2, x, y, 0.3, -1.7);
  EXPECT_CLOSE(ARITH(div), 4, 0.3, -1.7, x, y);
  EXPECT_CLOSE(F(creal), 0, z);
  EXPECT_CLOSE(F(cimag), 0, z);
  EXPECT_CLOSE(F(conj), 0, z);
  EXPECT_CLOSE(F(cproj), 0, z);
  EXPECT_CLOSE(F(cabs), 1, z);
  EXPECT_CLOSE(F(carg), 1, z);
  EXPECT_CLOSE(F(cexp), 4, z);
  EXPECT_CLOSE(F(clog), 4, z);
  EXPECT_CLOSE(F(clog10), 4, z);
  EXPECT_CLOSE(F(csqrt), 4, z);
  EXPECT_CLOSE(F(cpow), 32, z, w);
  EXPECT_CLOSE(F(csin), 4, z);
  EXPECT_CLOSE(F(ccos), 4, z);
  EXPECT_CLOSE(F(ctan), 4, z);
  EXPECT_CLOSE(F(csinh), 4, z);
  EXPECT_CLOSE(F(ccosh), 4, z);
  EXPECT_CLOSE(F(ctanh), 4, z);
  EXPECT_CLOSE(F(casin), 4, z);
  EXPECT_CLOSE(F(cacos), 4, z);
  EXPECT_CLOSE(F(catan), 4, z);
  EXPECT_CLOSE(F(casinh), 4, z);
  EXPECT_CLOSE(F(cacosh), 4, z);
  EXPECT_CLOSE(F(catanh), 4, z);
}

static void F(compare_real)(REAL x, REAL y) {
  DECLARE_MODEL(F(sincos));
  DECLARE_MODEL(F(modf));
  DECLARE_MODEL(F(frexp));
  DECLARE_MODEL(F(remquo));
  DECLARE_MODEL(REENTRANT(F(lgamma)));
  REAL real, model, real_part, model_part;
  int real_integer = 0, model_integer = 0;
  long double at = x;

  MODEL(F(sincos))(x, &model, &model_part);
  EXPECT(SAME(model, F(sin)(x)) && SAME(model_part, F(cos)(x)), "sincos at %Lg", at);

  real = F(modf)(x, &real_part), model = MODEL(F(modf))(x, &model_part);
  EXPECT(SAME(real, model) && SAME(real_part, model_part), "modf at %Lg", at);

  real = F(frexp)(x, &real_integer), model = MODEL(F(frexp))(x, &model_integer);
  EXPECT(SAME(real, model) && real_integer == model_integer, "frexp at %Lg", at);

  real = F(remquo)(x, y, &real_integer), model = MODEL(F(remquo))(x, y, &model_integer);
  EXPECT(SAME(real, model) && (isnan(real) || real_integer % 8 == model_integer % 8), "remquo at %Lg", at);

  real = REENTRANT(F(lgamma))(x, &real_integer), model = MODEL(REENTRANT(F(lgamma)))(x, &model_integer);
  EXPECT(SAME(real, model) && (!isfinite(x) || real_integer == model_integer), "lgamma_r at %Lg", at);
}

// libm has no polygamma, so this starts from closed forms and follows the recurrences in both directions.
static void F(check_polygamma)(void) {
  const long double euler = 0.577215664901532860606512090082402431L;
  const long double catalan = 0.915965594177219015054603514932384110L;
  const struct {
    long double x, digamma, trigamma;
  } known[] = {{1, -euler, M_PIl * M_PIl / 6},
               {0.5, -euler - 2 * M_LN2l, M_PIl * M_PIl / 2},
               {0.25, -euler - M_PI_2l - 3 * M_LN2l, M_PIl * M_PIl + 8 * catalan}};
  for (int i = 0; i < 3; i++) {
    for (int direction = i == 0 ? 1 : -1; direction <= 1; direction += 2) {
      long double x = known[i].x, digamma = known[i].digamma, trigamma = known[i].trigamma;
      for (int step = 0; step < 30; step++) {
        EXPECT(fabsl(MODEL(F(digamma))(x) - digamma) <= 16 * EPSILON * (1 + fabsl(digamma)), "at %Lg", x);
        EXPECT(fabsl(MODEL(F(trigamma))(x) - trigamma) <= 16 * EPSILON * (1 + fabsl(trigamma)), "at %Lg", x);
        long double lower = fminl(x, x + direction);
        digamma += direction / lower, trigamma -= direction / (lower * lower), x += direction;
      }
    }
  }
}
